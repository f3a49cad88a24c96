"""The exception for bad input. Any other exception is a bug."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Bad input. The text is one line that names the cause and, where there is one, the fix."""


def unknown_name(kind: str, name: str, choices: Iterable[str]) -> InputError:
    """The error for a name that is none of `choices`, with the nearest one or else all of them."""
    known = sorted(choices)
    nearest = difflib.get_close_matches(name.lower(), known, n=1)
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"choose from: {', '.join(known)}"
    return InputError(f"unknown {kind} {name!r}; {hint}")

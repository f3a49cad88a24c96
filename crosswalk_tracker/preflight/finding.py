"""One result of the preflight check."""

from collections.abc import Iterable
from typing import Literal, NamedTuple, get_args

Level = Literal["error", "warning", "ok"]


class Finding(NamedTuple):
    level: Level
    """An error leaves a sensor blind or unused. A warning costs accuracy or availability."""
    subject: str
    text: str
    fix: str = ""

    @classmethod
    def of(cls, level: Level, subject: str, problem: object, fix: str) -> "Finding":
        """From an error's text, whose own fix, if it has one after a semicolon, is preferred to `fix`."""
        text, semicolon, own_fix = str(problem).rpartition("; ")
        names_fix = semicolon and not own_fix.startswith(("found ", "the limit "))
        return cls(level, subject, text, own_fix) if names_fix else cls(level, subject, str(problem), fix)


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: get_args(Level).index(finding.level))

"""Rewrite the table at the end of docs/parameters.md from the settings themselves."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from crosswalk_tracker.pipeline.settings import Settings

PAGE = Path(__file__).parent.parent / "docs/parameters.md"
HEAD = "| Parameter | Default | Allowed | Meaning |\n|---|---|---|---|\n"
BOUNDS = {"gt": "above", "ge": "from", "lt": "below", "le": "to"}


def rows(model: type[BaseModel], prefix: str = "") -> Iterator[str]:
    for name, field in model.model_fields.items():
        members = (field.annotation, *get_args(field.annotation))
        groups = [kind for kind in members if not get_origin(kind) and hasattr(kind, "model_fields")]
        if groups:
            yield from rows(groups[0], f"{prefix}{name}." + "NAME." * (get_origin(field.annotation) is dict))
        else:
            yield f"| `{prefix}{name}` | {default(field)} | {allowed(field)} | {field.description} |\n"


def default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    return "" if field.default in (None, "", ()) else json.dumps(field.default).strip('"')


def allowed(field: FieldInfo) -> str:
    if get_origin(field.annotation) is Literal:
        return ", ".join(get_args(field.annotation))
    limits = ((word, getattr(rule, key, None)) for rule in field.metadata for key, word in BOUNDS.items())
    return " ".join(f"{word} {limit:g}" for word, limit in limits if limit is not None)


def page() -> str:
    return PAGE.read_text("utf-8").partition(HEAD)[0] + HEAD + "".join(rows(Settings))


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")

"""Reads and writes ROS 2 parameter files, without ROS."""

import io
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo
from ruamel.yaml import YAML, YAMLError

from perception_io.errors import InputError

Model = TypeVar("Model", bound=BaseModel)
Values = dict[str, Any]
"""Parameters by dotted name, as ROS holds them."""

SECTION = "ros__parameters"
MAX_BYTES = 1 << 20
MAX_DEPTH = 8
MAX_VALUES = 10_000  # YAML aliases can unfold a few lines into billions of values


def read_yaml(path: Path) -> Any:
    """The content of a YAML file. A repeated key is an error, since one of the two would be lost."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than {MAX_BYTES >> 20} MB, too large for a settings file")
    return _parse(path.read_bytes(), str(path))


def read_parameters(path: Path) -> Values:
    """The values in a parameter file, which may leave out the `/**: ros__parameters:` wrapper."""
    document = read_yaml(path)
    if not isinstance(document, dict):
        raise InputError(f"{path} holds no parameters: expected '/**:', then '{SECTION}:', then the values")
    values: Values = {}
    for count, (name, value) in enumerate(_leaves(document, str(path))):
        node, section, parameter = name.rpartition(f"{SECTION}.")
        if section and not node.endswith("*."):
            raise InputError(f"{path}: all nodes share their settings, so write '/**' for {node[:-1]!r}")
        if parameter in values:
            raise InputError(f"{path} sets {parameter} twice")
        if count >= MAX_VALUES:
            raise InputError(f"{path} holds more than {MAX_VALUES} values")
        values[parameter] = value
    return values


def read_overrides(overrides: Iterable[str]) -> Values:
    """The values of `key=value` texts, where each value is YAML."""
    values: Values = {}
    for override in overrides:
        name, equals, text = override.partition("=")
        if not equals:
            raise InputError(f"expected key=value, got {override!r}")
        value = _parse(text, override) if text.strip() else ""
        values.update(_leaves({name.removesuffix(":"): value}, override))
    return values


def build(model: type[Model], values: Mapping[str, Any]) -> Model:
    """Validate dotted values. The error names the first parameter at fault."""
    tree: Values = {}
    for name, value in values.items():
        *groups, leaf = name.split(".")
        branch = tree
        for group in groups:
            branch = branch.setdefault(group, {})
            if not isinstance(branch, dict):
                raise InputError(f"{name}: {group} is given both as a value and as a group")
        branch[leaf] = value
    try:
        return model.model_validate(tree)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        reason = first["msg"].removeprefix("Value error, ")
        if isinstance(first["input"], str | int | float):
            reason += f", not {first['input']!r}"
        raise InputError(f"{where}: {reason}" if where else reason) from None


def load_settings(
    model: type[Model], files: Iterable[Path], overrides: Iterable[str] = (), whole: Collection[str] = ()
) -> Model:
    """Settings from files, then overrides; later ones win. A file replaces a group in `whole` entirely."""
    values: Values = {}
    for path in files:
        given = read_parameters(path)
        replaced = {name.partition(".")[0] for name in given}.intersection(whole)
        values = {name: value for name, value in values.items() if name.partition(".")[0] not in replaced}
        values.update(given)
    return build(model, values | read_overrides(overrides))


def flatten(settings: BaseModel, prefix: str = "") -> list[tuple[str, Any, FieldInfo]]:
    """Every set value with its dotted name and its field. ROS has no null and no empty list."""
    found = []
    plain = settings.model_dump(mode="json")
    for name, field in type(settings).model_fields.items():
        value = getattr(settings, name)
        if isinstance(value, BaseModel):
            found += flatten(value, f"{prefix}{name}.")
        elif isinstance(value, dict):
            for key, member in value.items():
                found += flatten(member, f"{prefix}{name}.{key}.")
        elif plain[name] not in (None, []):
            found.append((prefix + name, plain[name], field))
    return found


def dump_settings(settings: BaseModel, include: set[str] | None = None) -> str:
    """A parameter file that both ROS and `load_settings` read back."""
    writer = YAML(typ="safe", pure=True)
    writer.default_flow_style, writer.width = None, 200
    writer.representer.sort_base_mapping_type_on_output = False
    writer.representer.ignore_aliases = lambda _: True
    text = io.StringIO()
    tree = settings.model_dump(mode="json", include=include, exclude_none=True)
    writer.dump({"/**": {SECTION: _without_empty(tree)}}, text)
    return text.getvalue()


def _without_empty(tree: Values) -> Values:
    pruned = {name: _without_empty(v) if isinstance(v, dict) else v for name, v in tree.items()}
    return {name: value for name, value in pruned.items() if value not in ([], {})}


def _parse(text: str | bytes, source: str) -> Any:
    try:
        return YAML(typ="safe", pure=True).load(text)
    except (YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        line = f", line {mark.line + 1}" if mark else ""
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        raise InputError(f"{source}{line}: not valid YAML: {problem}") from None


def _leaves(tree: Mapping[Any, Any], source: str, prefix: str = "") -> Iterator[tuple[str, Any]]:
    if prefix.count(".") > MAX_DEPTH:
        raise InputError(f"{source} is nested more than {MAX_DEPTH} levels deep")
    for key, value in tree.items():
        name = prefix + str(key).strip().lower()
        if isinstance(value, dict):
            yield from _leaves(value, source, f"{name}.")
        elif value is None:
            raise InputError(f"{source}: {name.rpartition(f'{SECTION}.')[2]} has no value")
        else:
            yield name, value

"""The base of every group of settings."""

from typing import Any, Literal, get_origin

from pydantic import BaseModel, ConfigDict, model_validator

from perception_io.errors import unknown_name


class Group(BaseModel):
    """Immutable settings that refuse unknown names, NaN and infinity. Choices may be in any case."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _check_names_and_lower_choices(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        lowered = dict(values)
        for name, value in values.items():
            if name not in cls.model_fields:
                raise unknown_name("parameter", str(name), cls.model_fields)
            if isinstance(value, str) and get_origin(cls.model_fields[name].annotation) is Literal:
                lowered[name] = value.strip().lower()
        return lowered

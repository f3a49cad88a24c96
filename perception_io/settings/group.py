"""The base of every group of settings."""

from typing import Any, Literal, get_origin

from pydantic import BaseModel, ConfigDict, model_validator

from perception_io.errors import unknown_name


class Group(BaseModel):
    """Immutable and finite, and strict about names so that a misspelt one cannot pass unnoticed."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _check_names_and_fold_choices(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        folded = dict(values)
        for name, value in values.items():
            if name not in cls.model_fields:
                raise unknown_name("parameter", str(name), cls.model_fields)
            if isinstance(value, str) and get_origin(cls.model_fields[name].annotation) is Literal:
                folded[name] = value.strip().lower()
        return folded

"""The base class and field types for models of a backend's JSON."""

from datetime import datetime
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, GetPydanticSchema
from pydantic.alias_generators import to_camel
from pydantic_core.core_schema import datetime_schema, no_info_after_validator_function

from rules.text.strings import encodable


class ApiModel(BaseModel):
    """The part of a reply that we read. Keys are in camel case, and unknown ones are ignored."""

    model_config = ConfigDict(frozen=True, alias_generator=to_camel, allow_inf_nan=False, defer_build=True)


def _encodable(value: object) -> object:
    return encodable(value) if isinstance(value, str) else value


Text = Annotated[str, BeforeValidator(_encodable)]
"""A string from JSON, without lone surrogates."""

Milliseconds = Annotated[float, Field(ge=0, lt=1e13)]
"""Since the epoch, and within what a calendar can show."""

_IN_SECONDS = no_info_after_validator_function(datetime.timestamp, datetime_schema(tz_constraint="aware"))

Stamp = Annotated[float, GetPydanticSchema(lambda *_: _IN_SECONDS.copy())]
"""RFC 3339 on the wire, Unix seconds here."""

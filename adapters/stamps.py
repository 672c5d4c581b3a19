"""A time in a backend's reply."""

from datetime import datetime
from typing import Annotated

from pydantic import GetPydanticSchema
from pydantic_core.core_schema import datetime_schema, no_info_after_validator_function

_SCHEMA = no_info_after_validator_function(datetime.timestamp, datetime_schema(tz_constraint="aware"))

Stamp = Annotated[float, GetPydanticSchema(lambda *_: _SCHEMA.copy())]
"""RFC 3339 on the wire, Unix seconds here."""

"""A time in a backend's reply."""

from datetime import datetime
from typing import Annotated

from pydantic import AwareDatetime, GetPydanticSchema
from pydantic_core.core_schema import no_info_after_validator_function

Stamp = Annotated[
    float,
    GetPydanticSchema(
        lambda _, schema: no_info_after_validator_function(datetime.timestamp, schema(AwareDatetime))
    ),
]
"""RFC 3339 on the wire, Unix seconds here."""

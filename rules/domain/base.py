"""The base of every validated type."""

from pydantic import BaseModel, ConfigDict


class Frozen(BaseModel):
    """An immutable value in which an unknown key, NaN or infinity is an error."""

    # Deferred, so that a command pays at start-up only for the types that it uses.
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

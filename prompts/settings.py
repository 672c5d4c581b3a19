"""The `[model]` table. The key and the address come from the environment alone, never from a file."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field, StrictBool, ValidationInfo

from rules.domain.base import Frozen
from rules.text.times import Duration

MAX_PROMPT_BYTES = 2400
"""Leaves room for log events within the request's budget, however the prompt is written."""

ModelName = Annotated[str, Field(pattern=r"^[!-~]{1,100}$")]


class Price(Frozen):
    """Dollars per million tokens."""

    input: float = Field(ge=0, le=1e6)
    output: float = Field(ge=0, le=1e6)


_LIST_PRICES = {
    "claude-haiku-5-5": Price.model_construct(input=0.10, output=0.50),
    "claude-sonnet-5-6": Price.model_construct(input=2.0, output=10.0),
}


def _usable_prompt(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    path = folder / path.expanduser()
    try:
        if not path.is_file():
            raise ValueError(f"there is no file {path}")
        if path.stat().st_size > MAX_PROMPT_BYTES or not path.read_text(encoding="utf-8").strip():
            raise ValueError(f"{path} must hold 1 to {MAX_PROMPT_BYTES:,} bytes of text")
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from error
    return path


class ModelSettings(Frozen):
    enabled: StrictBool | None = None
    """Consent to send logs to the model. Only a trusted file can give it. None means undecided."""
    name: ModelName = "claude-haiku-5-5"
    """The model that categorizes logs."""
    ask_name: ModelName = "claude-sonnet-5-6"
    """The model that answers `diagnose ask`."""
    timeout: Duration = 20.0
    """For one call in all: loading the SDK, the request and its retry."""
    prices: dict[str, Price] = Field(default_factory=dict)
    """By model name, beside or in place of the built-in list prices."""
    prompt: Annotated[Path, AfterValidator(_usable_prompt)] | None = None
    """A file to use in place of the categorizer's own prompt, relative to the settings file."""

    def price(self, model: str) -> Price | None:
        return self.prices.get(model) or _LIST_PRICES.get(model)

    def needs_trust(self) -> bool:
        """Whether these settings send logs or a file to the model, which a stranger's must not cause."""
        return bool(self.enabled or self.prompt)

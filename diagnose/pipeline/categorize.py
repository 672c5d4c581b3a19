"""Decides whether log text may go to a model, and calls the log categorizer."""

import os
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from adapters.transport.threads import in_thread
from diagnose.config.loader import Settings
from diagnose.errors import SettingsError
from diagnose.store.home import home
from prompts.settings import ModelSettings
from rules.assess.build import ModelWork
from rules.logs.classify.unusual import Unusual
from rules.text.redaction import Redactor

if TYPE_CHECKING:
    from prompts.client.request import Connection

_SWITCH = {"": None, "1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}


class Consent(NamedTuple):
    """Whether to call the model, and what to tell the user if not."""

    granted: bool
    warning: str = ""
    """For standard error: the model was asked for, but cannot be used."""
    hint: str = ""
    """For the text screen: there is a key, and the user has not said whether to use it."""


def model_consent(use_model: bool | None, settings: Settings | None = None) -> Consent:
    """The first that is set decides: `use_model`, `DIAGNOSE_USE_MODEL`, then `[model] enabled`.

    A key alone is no consent, since many people have one in their shell for other tools.
    """
    wanted = _environment_switch() if use_model is None else use_model
    if wanted is None and settings:
        wanted = settings.config.model.enabled
        if wanted and (why := settings.distrust("model")):
            return Consent(False, warning=f"[model] enabled is ignored: {why}")
    if wanted and not api_key():
        return Consent(False, warning="ANTHROPIC_API_KEY is not set, so rules take the place of the model")
    if wanted is None and api_key():
        return Consent(
            False, hint="No log was sent to a model. To have one categorize them, add --use-model."
        )
    return Consent(bool(wanted))


def _environment_switch() -> bool | None:
    value = os.environ.get("DIAGNOSE_USE_MODEL", "").strip().lower()
    if value not in _SWITCH:
        raise SettingsError("DIAGNOSE_USE_MODEL must be 1 or 0")
    return _SWITCH[value]


def api_key() -> str:
    return os.environ.get("ANTHROPIC_API_KEY", "").strip()


def model_connection() -> "Connection":
    from prompts.client.request import Connection  # Most runs use no model.

    return Connection(api_key(), os.environ.get("ANTHROPIC_BASE_URL") or None, in_thread)


def preload_sdk() -> None:
    """Start importing the SDK in the background, so that it loads while the sources answer."""
    from prompts.client.call import load_sdk

    threading.Thread(target=load_sdk, daemon=True).start()


async def categorize_with_model(
    unusual: Sequence[Unusual], settings: ModelSettings, patterns: Sequence[str] = (), *, cached: bool
) -> ModelWork:
    """Return the model's findings, or none if the call failed. Check `model_consent` first."""
    from diagnose.store.cache import FileCache
    from prompts.categorize.categorizer import categorize

    cache = FileCache(home() / "cache") if cached else None
    result = await categorize(unusual, settings, model_connection(), cache, Redactor(patterns))
    return ModelWork(result.findings, result.calls)


def prompt_for(unusual: Sequence[Unusual], settings: ModelSettings) -> str:
    """Return what `--show-prompt` prints."""
    from prompts.categorize.categorizer import render_prompt

    return render_prompt(unusual, settings) or "Nothing would be sent: the logs show nothing unusual."

"""Whether and how the inner model is asked."""

import os
from collections.abc import Sequence

from diagnose.store.cache import FileCache
from diagnose.store.home import home
from prompts.settings import ModelSettings
from rules.assess.build import ModelWork
from rules.logs.classify.unusual import Unusual
from rules.text.redaction import Redactor


def api_key() -> str:
    """The model is on when this is set."""
    return os.environ.get("ANTHROPIC_API_KEY", "").strip()


def base_url() -> str | None:
    return os.environ.get("ANTHROPIC_BASE_URL") or None


async def ask_inner_model(
    unusual: Sequence[Unusual], settings: ModelSettings, patterns: Sequence[str] = (), *, cached: bool
) -> ModelWork:
    """Never raises: without findings, the caller falls back on the rules."""
    from prompts.categorize import categorize

    cache = FileCache(home() / "cache") if cached else None
    answer = await categorize(unusual, settings, api_key(), base_url(), cache, Redactor(patterns))
    return ModelWork(answer.findings, answer.calls)


def prompt_for(unusual: Sequence[Unusual], settings: ModelSettings) -> str:
    from prompts.categorize import render_prompt

    return render_prompt(unusual, settings) or "Nothing would be sent: the logs show nothing unusual."

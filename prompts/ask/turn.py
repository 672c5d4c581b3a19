"""One turn of the agent: a model call that proposes a tool call or explains the results."""

import re
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from prompts.ask.reply import Explanation, ProposedCall, Turn
from prompts.brief import Brief
from prompts.client.call import ModelResult, call_model
from prompts.client.prompt import load_prompt
from prompts.client.request import Connection, ModelFailure, ModelRequest
from prompts.settings import ModelSettings
from rules.domain.base import Frozen
from rules.domain.findings import ModelCall

_PROMPT = Path(__file__).with_name("ask-v1.txt")
_REPLY_TOKENS = 4000


class ToolResult(Frozen):
    call: ProposedCall
    assessment: Brief | None = None
    error: str | None = None


class TurnInput(Frozen):
    """All that the model sees. It goes as JSON, so that no text in it can pass for anything but a value."""

    question: str
    now: datetime
    named_services: Sequence[str]
    known_services: Sequence[str]
    results: Sequence[ToolResult]


async def next_turn(
    turn_input: TurnInput, settings: ModelSettings, connection: Connection
) -> ModelResult[Turn]:
    text = turn_input.model_dump_json(exclude_none=True)
    briefs = [result.assessment for result in turn_input.results if result.assessment]

    def cites_only_shown(turn: Turn) -> ModelFailure | None:
        return (
            ModelFailure("unknown_id")
            if turn.explanation and _cites_unknown_id(turn.explanation, briefs, text)
            else None
        )

    request = ModelRequest(
        settings.ask_name, load_prompt(_PROMPT), text, Turn, cites_only_shown, _REPLY_TOKENS
    )
    return await call_model(request, settings, connection)


def cancelled_call(settings: ModelSettings, seconds: float) -> ModelCall:
    """Return the record of a turn that the run's deadline cancelled."""
    return ModelCall(
        model=settings.ask_name,
        prompt_revision=load_prompt(_PROMPT).revision,
        latency_ms=round(seconds * 1000, 1),
        validation="timeout",
        fallback=True,
    )


def _cites_unknown_id(explanation: Explanation, briefs: Sequence[Brief], shown: str) -> bool:
    """Check the list of ids, and also the prose, where `log-9` would read as a citation."""
    own = [one for one in briefs if one.service_id.casefold() == explanation.service_id.casefold()]
    citable = {name for one in own for name in one.evidence}
    citable |= {f"{one.service_id}:{name}" for one in briefs for name in one.evidence}
    kinds = {"log", *(name.partition("-")[0] for one in briefs for name in one.evidence)}
    made_up = _numbered(explanation.text) - _numbered(shown)
    return not citable.issuperset(explanation.evidence_ids) or any(kind in kinds for kind, _ in made_up)


def _numbered(text: str) -> set[tuple[str, str]]:
    return set(re.findall(r"\b([a-z]+)-(\d+)\b", text.lower()))

"""The outer model: one bounded call for each turn, which proposes a tool call or explains the results."""

import re
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from prompts.ask_reply import Call, Explanation, Turn
from prompts.brief import Brief
from prompts.call import Answer, call_model
from prompts.exchange import Endpoint, Failure, Question
from prompts.prompt import load_prompt
from prompts.settings import ModelSettings
from rules.domain.base import Frozen
from rules.domain.findings import ModelCall

_PROMPT = Path(__file__).with_name("ask-v1.txt")
_REPLY_TOKENS = 2000


class Result(Frozen):
    call: Call
    assessment: Brief | None = None
    error: str | None = None


class Situation(Frozen):
    """All that the model sees. It goes as JSON, so that no text in it can pass for anything but a value."""

    question: str
    now: datetime
    named_services: Sequence[str]
    known_services: Sequence[str]
    results: Sequence[Result]


async def next_turn(situation: Situation, settings: ModelSettings, endpoint: Endpoint) -> Answer[Turn]:
    text = situation.model_dump_json(exclude_none=True)
    briefs = [result.assessment for result in situation.results if result.assessment]

    def cites_only_shown(turn: Turn) -> Failure | None:
        return (
            Failure("unknown_id") if turn.explanation and _invents(turn.explanation, briefs, text) else None
        )

    question = Question(settings.ask_name, load_prompt(_PROMPT), text, Turn, cites_only_shown, _REPLY_TOKENS)
    return await call_model(question, settings, endpoint)


def cut_short(settings: ModelSettings, seconds: float) -> ModelCall:
    """The record of a turn that the run did not wait for."""
    return ModelCall(
        model=settings.ask_name,
        prompt_revision=load_prompt(_PROMPT).revision,
        latency_ms=round(seconds * 1000, 1),
        validation="timeout",
        fallback=True,
    )


def _invents(explanation: Explanation, briefs: Sequence[Brief], shown: str) -> bool:
    """In its list of ids, or in its prose, where `log-9` would read as a citation too."""
    own = [one for one in briefs if one.service_id.casefold() == explanation.service_id.casefold()]
    citable = {name for one in own for name in one.evidence}
    citable |= {f"{one.service_id}:{name}" for one in briefs for name in one.evidence}
    kinds = {"log", *(name.partition("-")[0] for one in briefs for name in one.evidence)}
    made_up = _numbered(explanation.text) - _numbered(shown)
    return not citable.issuperset(explanation.evidence_ids) or any(kind in kinds for kind, _ in made_up)


def _numbered(text: str) -> set[tuple[str, str]]:
    return set(re.findall(r"\b([a-z]+)-(\d+)\b", text.lower()))

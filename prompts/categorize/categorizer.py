"""Asks the model for a category and a summary of each unusual log group, in one cached call."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from pydantic import TypeAdapter, ValidationError

from prompts.categorize.batch import event_lines
from prompts.categorize.reply import SUMMARY_LENGTH, Findings, Label
from prompts.client.call import call_model
from prompts.client.prompt import load_prompt
from prompts.client.request import Connection, ModelFailure, ModelRequest
from prompts.settings import ModelSettings
from rules.domain.findings import LogFinding, ModelCall
from rules.domain.logs import LogGroup
from rules.logs.classify import signatures
from rules.logs.classify.unusual import Unusual
from rules.text.redaction import Redactor

_PROMPT = Path(__file__).with_name("categorize-v1.txt")
_REPLY_TOKENS = 4000

_Labels = dict[str, Label | None]
"""By group id, in the order shown. None for a group that a valid reply left out."""


class AnswerCache(Protocol):
    """Keys are hexadecimal. Neither method raises: an error counts as a miss."""

    def get(self, key: str) -> str | None: ...

    def put(self, key: str, value: str) -> None: ...


@dataclass(frozen=True)
class Categorized:
    findings: tuple[LogFinding, ...] = ()
    """In the order of the groups given. Empty if the call failed. A reply may also leave a group out."""
    calls: tuple[ModelCall, ...] = ()
    shown_ids: tuple[str, ...] = ()
    left_out: int = 0
    """Groups that did not fit in the request."""


def render_prompt(unusual: Sequence[Unusual], settings: ModelSettings) -> str:
    """Return the system prompt and the message as they would be sent, or nothing if none would be."""
    request, shown = _request_for(unusual, settings)
    return f"{request.prompt.text}\n\n{request.text}" if shown else ""


async def categorize(
    unusual: Sequence[Unusual],
    settings: ModelSettings,
    connection: Connection,
    cache: AnswerCache | None,
    redact: Callable[[str], str] | None = None,
) -> Categorized:
    """Return findings for the first groups of `unusual`. `redact` is applied to the model's summaries."""
    request, shown = _request_for(unusual, settings)
    if not shown:
        return Categorized(left_out=len(unusual))
    keys = {group.id: _cache_key(group, request, connection.base_url) for group in shown}
    if cache and (labels := _cached_labels(cache, keys)):
        record = _cached_record(request)
    else:
        answer = await call_model(request, settings, connection)
        labels, record = _labels(answer.value, shown, redact or Redactor()), answer.record
        if cache:
            for group_id, label in labels.items():
                cache.put(keys[group_id], label.model_dump_json() if label else "null")
    cited = tuple(group_id for group_id, label in labels.items() if label)
    calls = (record.model_copy(update={"event_ids": cited}),)
    return Categorized(_findings(labels), calls, tuple(keys), len(unusual) - len(shown))


def _request_for(
    unusual: Sequence[Unusual], settings: ModelSettings
) -> tuple[ModelRequest[Findings], list[LogGroup]]:
    prompt = load_prompt(settings.prompt or _PROMPT)
    groups = [item.group for item in unusual]
    lines = event_lines(groups, prompt)
    shown = groups[: len(lines)]

    def cites_only_shown(reply: Findings) -> ModelFailure | None:
        cited = {group_id for finding in reply.findings for group_id in finding.event_ids}
        return ModelFailure("unknown_id") if cited - {group.id for group in shown} else None

    return ModelRequest(
        settings.name, prompt, "\n".join(lines), Findings, cites_only_shown, _REPLY_TOKENS
    ), shown


def _labels(reply: Findings | ModelFailure, shown: list[LogGroup], redact: Callable[[str], str]) -> _Labels:
    if isinstance(reply, ModelFailure):
        return {}
    labels: _Labels = dict.fromkeys(group.id for group in shown)
    for finding in reply.findings:
        label = Label(category=finding.category, summary=redact(finding.summary)[:SUMMARY_LENGTH])
        for group_id in finding.event_ids:
            labels[group_id] = labels[group_id] or label
    return labels


def _findings(labels: _Labels) -> tuple[LogFinding, ...]:
    ids: dict[Label, list[str]] = {}
    for group_id, label in labels.items():
        if label:
            ids.setdefault(label, []).append(group_id)
    return tuple(
        LogFinding(category=label.category, summary=label.summary, event_ids=tuple(cited), origin="model")
        for label, cited in ids.items()
    )


def _cache_key(group: LogGroup, request: ModelRequest[Findings], base_url: str | None) -> str:
    # A local server answers to any model name, and a template can mask what decides, such as a port.
    asked = [base_url, request.model, request.prompt.revision]
    about = [group.service, group.template, signatures.categorize(group.example)]
    return hashlib.sha256(json.dumps(asked + about).encode()).hexdigest()


def _cached_labels(cache: AnswerCache, keys: dict[str, str]) -> _Labels:
    """Return every group's cached label, or none. A partial batch would differ from `render_prompt`."""
    entry: TypeAdapter[Label | None] = TypeAdapter(Label | None)
    try:
        labels = {group_id: entry.validate_json(cache.get(key) or "") for group_id, key in keys.items()}
    except ValidationError:
        return {}
    return labels if any(labels.values()) else {}


def _cached_record(request: ModelRequest[Findings]) -> ModelCall:
    revision = request.prompt.revision
    return ModelCall(
        model=request.model, prompt_revision=revision, cost_usd=0, validation="valid", cached=True
    )

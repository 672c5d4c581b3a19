"""Chooses the log groups that fit in one request, and writes each as a line of JSON."""

import json
from collections.abc import Sequence

from prompts.client.prompt import Prompt
from prompts.client.tokens import estimate_tokens, truncate
from prompts.masking import mask_for_model
from rules.domain.logs import LogGroup

MAX_GROUPS = 12
_TEXT_TOKENS = 3200
"""A request may have 4,000. The rest is for the reply's schema, the retry's note and framing."""
_EVENT_TOKENS = 300
_NAME_TOKENS = 50


def event_lines(groups: Sequence[LogGroup], prompt: Prompt) -> list[str]:
    """Return a line for each of the first groups, as many as fit beside the prompt."""
    lines: list[str] = []
    room = _TEXT_TOKENS - estimate_tokens(prompt.text)
    for line in map(_line, groups[:MAX_GROUPS]):
        room -= estimate_tokens(line) + 1
        if room < 0:
            break
        lines.append(line)
    return lines


def _line(group: LogGroup) -> str:
    """Return the group as JSON, so that no log text can pass for another event or the input's end."""
    text = mask_for_model(group.example)
    event = {"id": group.id, "service": _fit(group.service, _NAME_TOKENS), "text": _fit(text, _EVENT_TOKENS)}
    return json.dumps(event, ensure_ascii=False)


def _fit(text: str, tokens: int) -> str:
    short = truncate(" ".join(text.split()), tokens)
    return "".join(character if character.isprintable() else " " for character in short)

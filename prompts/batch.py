"""Which log groups the model sees, and as what text."""

import json
from collections.abc import Sequence

from prompts.budget import most_tokens, within
from prompts.prompt import Prompt
from rules.domain.logs import LogGroup
from rules.logs.classify.explain import example_of
from rules.logs.classify.phrases import without_frames

MOST_GROUPS = 12
_TEXT_TOKENS = 3200
"""Of a request's 4,000. The rest is for the reply's schema, the retry's note and the message's framing."""
_EVENT_TOKENS = 300
_NAME_TOKENS = 50


def event_lines(groups: Sequence[LogGroup], prompt: Prompt) -> list[str]:
    """A line for each of the first groups, as many as fit beside the prompt."""
    lines: list[str] = []
    room = _TEXT_TOKENS - most_tokens(prompt.text)
    for line in map(_line, groups[:MOST_GROUPS]):
        room -= most_tokens(line) + 1
        if room < 0:
            break
        lines.append(line)
    return lines


def _line(group: LogGroup) -> str:
    """As JSON, so that no log text can pass for the end of the input or for another event."""
    text = example_of(group)
    if most_tokens(text[: 2 * _EVENT_TOKENS]) > _EVENT_TOKENS:
        text = without_frames(text)
    event = {"id": group.id, "service": _fit(group.service, _NAME_TOKENS), "text": _fit(text, _EVENT_TOKENS)}
    return json.dumps(event, ensure_ascii=False)


def _fit(text: str, tokens: int) -> str:
    short = within(" ".join(text.split()), tokens)
    return "".join(character if character.isprintable() else " " for character in short)

"""Renders an assessment as a Slack message, in Block Kit."""

import html
import re
from collections.abc import Iterator, Sequence
from typing import Any

from diagnose.report.output import printable
from diagnose.report.rows import caption, sparkline
from diagnose.report.view.build import view_of
from diagnose.report.view.model import BRIEF_TOPICS, NO_EFFECT, Topic, View
from rules.domain.assessment import IncidentAssessment

MAX_HEADER, MAX_SECTION, MAX_ERROR = 150, 700, 3000
"""Slack allows 150 characters in a header and 3,000 in a section, but only about 13,000 in all."""


def slack_message(assessment: IncidentAssessment) -> dict[str, Any]:
    """Return the body to post. It has no markup, so outside text can neither mention nor link."""
    view = view_of(assessment)
    footer = f"{view.topics[Topic.WINDOW][0]} · {NO_EFFECT}"
    return {
        "text": _plain([f"{view.title}: {view.summary}"])["text"],
        "mrkdwn": False,
        "parse": "none",
        "unfurl_links": False,
        "unfurl_media": False,
        "blocks": [
            {"type": "header", "text": _plain([view.title], MAX_HEADER)},
            *({"type": "section", "text": text} for text in _sections(view)),
            {"type": "context", "elements": [_plain([footer])]},
        ],
    }


def _sections(view: View) -> Iterator[dict[str, Any]]:
    yield _plain([view.summary, view.what_would_change])
    for chart in view.charts[:1]:
        yield _plain([f"{chart.signal.capitalize()}: {caption(chart)}", sparkline(chart)])
    for topic in BRIEF_TOPICS:
        if topic in view.topics and topic is not Topic.WINDOW:
            first, *others = view.topics[topic]
            limit = MAX_ERROR if topic is Topic.ERROR else MAX_SECTION
            yield _plain([f"{topic.capitalize()}: {first}", *others], limit)


def _plain(lines: Sequence[str], limit: int = MAX_SECTION) -> dict[str, Any]:
    text = html.escape("\n".join(printable(line) for line in lines if line), quote=False)
    if len(text) > limit:
        text = re.sub(r"&\w*\Z", "", text[: limit - 1]) + "…"
    return {"type": "plain_text", "text": text, "emoji": False}

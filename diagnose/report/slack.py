"""Renders an assessment as a Slack message, in Block Kit."""

import html
import re
import time
from typing import Any

from diagnose.report.output import printable
from diagnose.report.rows import headline, log_rows, verdict_rows
from rules.domain.assessment import IncidentAssessment

MAX_HEADER, MAX_SECTION = 150, 800
"""Slack allows 3,000 characters in a section, but refuses a message of about 13,000 in all."""


def slack_message(assessment: IncidentAssessment) -> dict[str, Any]:
    """Return the body to post. It has no markup, so outside text can neither mention nor link."""
    title = f"{assessment.recommended_action.upper()}  {headline(assessment)}"
    rows = [*verdict_rows(assessment, time.time()), *log_rows(assessment, 1)]
    sections = [[assessment.summary], *([f"{row.label}: {row.lines[0]}", *row.lines[1:]] for row in rows)]
    return {
        "text": _plain([f"{title}: {assessment.summary}"], MAX_SECTION)["text"],
        "mrkdwn": False,
        "parse": "none",
        "unfurl_links": False,
        "unfurl_media": False,
        "blocks": [
            {"type": "header", "text": _plain([title], MAX_HEADER)},
            *({"type": "section", "text": _plain(lines, MAX_SECTION)} for lines in sections),
        ],
    }


def _plain(lines: list[str], limit: int) -> dict[str, Any]:
    text = html.escape("\n".join(map(printable, lines)), quote=False)
    if len(text) > limit:
        text = re.sub(r"&\w*\Z", "", text[: limit - 1]) + "…"
    return {"type": "plain_text", "text": text, "emoji": False}

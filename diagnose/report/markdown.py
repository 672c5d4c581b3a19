"""An assessment as Markdown, for a job summary, a chat or a postmortem."""

import re

from diagnose.report.output import printable
from diagnose.report.rows import MARKS, headline, log_rows, verdict_rows
from rules.domain.assessment import IncidentAssessment
from rules.domain.verdict import Figure

MOST_FINDINGS = 5


def markdown(a: IncidentAssessment, now: float) -> str:
    rows = [row for row in verdict_rows(a, now) if row.label != "policy"] + log_rows(a, MOST_FINDINGS)
    body = [
        f"{'' if number else row.label:10}{printable(line)}"
        for row in rows
        for number, line in enumerate(row.lines)
    ]
    parts = [
        f"## {a.recommended_action.upper()}: {escaped(headline(a))}",
        escaped(f"{a.summary} {a.what_would_change} Nothing was executed."),
        _code_block(body),
        _table(
            ["", "Rule", "Finding", "Value", "Threshold"],
            [[MARKS[c.status], c.rule, c.text, _figure(c.value), _figure(c.threshold)] for c in a.policy],
        ),
        _table(
            ["Source", "Status", "Query or cause", "Link"],
            [[name, one.status, one.cause or one.query, one.link] for name, one in a.sources.items()],
        ),
    ]
    return "\n\n".join(parts)


def escaped(text: str) -> str:
    """No markup, HTML, link or mention survives."""
    plain = re.sub(
        r"([\\`*\[\]|~$!#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.)",
        r"\\\1",
        printable(" ".join(text.split())),
    )
    return plain.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace("@", "@&#8203;")


def _code_block(lines: list[str]) -> str:
    # Every line begins with one of our labels or ten spaces, so none can close the fence.
    return "\n".join(["```text", *lines, "```"])


def _table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *([escaped(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _figure(figure: Figure) -> str:
    return "" if figure is None else figure if isinstance(figure, str) else f"{figure:,.6g}"

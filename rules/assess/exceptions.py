"""The exceptions that the service's spans recorded. They stand in where its log has no stack trace."""

from rules.analyze import Analysis
from rules.domain.logs import LogGroup, Logs
from rules.domain.results import value_of
from rules.logs.classify.unusual import Unusual, find_unusual


def span_groups(analysis: Analysis) -> tuple[LogGroup, ...]:
    traces = value_of(analysis.evidence.traces)
    return tuple(
        one for one in (traces.exceptions if traces else ()) if one.service == analysis.facts.service
    )


def unusual_in_spans(analysis: Analysis) -> tuple[Unusual, ...]:
    facts = analysis.facts
    if any(item.group.exception and item.group.service == facts.service for item in analysis.unusual):
        return ()
    return find_unusual(Logs(span_groups(analysis), (facts.service,)), facts.window, facts.onset)

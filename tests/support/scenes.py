"""Synthetic evidence for the ranking of suspects. The service asked about is `web`."""

from itertools import count

from rules.cause.ranking import rank_suspects
from rules.domain.changes import Deployment, Rollouts
from rules.domain.evidence import Evidence
from rules.domain.logs import LogGroup, Logs, Sample
from rules.domain.results import ROLES, Available, Unavailable
from rules.domain.thresholds import Thresholds
from rules.logs.classify.unusual import find_unusual
from rules.measure.traffic import Point, Series, Traffic, labelled
from rules.traces.call_graph import Call
from rules.traces.summary import summarize
from tests.support.queries import START, query

WINDOW = query().window
BEFORE = START - 600
DEPLOYED = Rollouts((Deployment("dep-2", "web", "v2", START - 120),))
_ids = count(1)


def traffic(service, errors=1, latency=50, requests=1000, minutes=15):
    """An hour of 1 error in `requests` at 50 ms, then `minutes` of the figures given, then as before."""
    usual, during = (requests, 1, 50), (requests, errors, latency)
    points = (Point(START + 60 * n, *(during if 0 <= n < minutes else usual)) for n in range(-60, 15))
    return Traffic(service, 60, (Series(tuple(points)),))


def line(service, text, level="error", before=0, since=30, until=WINDOW.end):
    """A log group with `before` events before the start time and `since` between it and `until`."""
    counts = ((BEFORE, before), (WINDOW.interval_of(until - 1), since))
    sample = Sample(text, START, f"logs/{service}.log:1")
    counted, last = tuple(c for c in counts if c[1]), until - 1 if since else BEFORE
    return LogGroup(f"log-{next(_ids)}", service, text, level, counted, 0, (sample,), last)


def routine(service, text="served a request", before=300, since=300):
    return line(service, text, "info", before, since)


def rank(onset=None, calls=(), lines=(), empty=(), spans=(), **seen):
    """`calls` are written `caller>callee`. Every ranking is held to what its readers rely on."""
    logs = Logs(tuple(lines), tuple(sorted({*empty, *(group.service for group in lines)})))
    seen |= {"logs": logs} if logs.services else {}
    seen |= {"traces": summarize(spans, WINDOW)} if spans else {}
    readings = {
        role: Available(labelled(tuple(seen[role])) if role == "metrics" else seen[role])
        if role in seen
        else Unavailable("not_set_up", "")
        for role in ROLES
    }
    graph = Available(tuple(Call(*call.split(">")) for call in calls))
    evidence = Evidence("web", WINDOW, dependencies=graph, **readings)
    ranking = rank_suspects(evidence, onset, find_unusual(logs, WINDOW, onset), Thresholds())
    deployments = seen["deployments"].deployments if "deployments" in seen else ()
    known = {*ranking.items, *(one.id for one in lines), *(one.evidence_id("web") for one in deployments)}
    for reason in (reason for suspect in ranking.suspects for reason in suspect.reasons):
        assert len(reason.text) <= 70
        assert reason.evidence_ids
        assert known.issuperset(reason.evidence_ids)
    return ranking


def names(**evidence):
    return [suspect.service for suspect in rank(**evidence).suspects]


def first(**evidence):
    """The first suspect and its strongest reason."""
    suspect = rank(**evidence).suspects[0]
    return suspect.service, suspect.reasons[0].text

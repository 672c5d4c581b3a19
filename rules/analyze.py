"""Everything that pure code makes of the evidence. No model has a part in it."""

from typing import NamedTuple

from rules.cause.ranking import Ranking, rank_suspects
from rules.domain.evidence import Evidence
from rules.domain.results import value_of
from rules.domain.thresholds import Thresholds
from rules.logs.classify.unusual import Unusual, find_unusual
from rules.measure.facts import Facts, measure
from rules.policy.verdict import Verdict, decide


class Analysis(NamedTuple):
    evidence: Evidence
    thresholds: Thresholds
    facts: Facts
    verdict: Verdict
    ranking: Ranking
    unusual: tuple[Unusual, ...]
    """Of every service that has logs."""

    @property
    def relevant_logs(self) -> list[Unusual]:
        """The log groups worth categorizing: the service's own, then its suspects' and dependencies'."""
        suspects = [suspect.service for suspect in self.ranking.suspects]
        services = dict.fromkeys([self.facts.service, *suspects, *self.facts.dependencies])
        rank = {service: place for place, service in enumerate(services)}
        related = (item for item in self.unusual if item.group.service in rank)
        return sorted(related, key=lambda item: rank[item.group.service])


def analyze(evidence: Evidence, thresholds: Thresholds) -> Analysis:
    facts = measure(evidence, thresholds)
    logs = value_of(evidence.logs)
    unusual = find_unusual(logs, evidence.window, facts.onset) if logs else ()
    ranking = rank_suspects(evidence, facts.onset, unusual, thresholds, facts.outages or ())
    return Analysis(evidence, thresholds, facts, decide(facts, thresholds), ranking, unusual)

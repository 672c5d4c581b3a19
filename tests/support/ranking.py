"""Ranks the suspects of a synthetic incident. The keywords are those of `evals.cause.builders.incident`."""

from evals.cause.builders import WINDOW, incident
from rules.analyze import analyze
from rules.assess.build import Context, assess
from rules.domain.thresholds import Thresholds
from rules.traces.summary import summarize


def assessed(spans=(), **evidence):
    """Every reason must cite evidence that the assessment holds."""
    evidence = incident(traces=summarize(spans, WINDOW) if spans else None, **evidence)
    assessment = assess(analyze(evidence, Thresholds()), Context("run", "1", "hash"))
    for reason in (reason for suspect in assessment.suspects for reason in suspect.reasons):
        assert reason.evidence_ids
        assert assessment.evidence.keys() >= set(reason.evidence_ids)
    return assessment


def names(**evidence):
    return [suspect.service for suspect in assessed(**evidence).suspects]


def first(**evidence):
    """The first suspect and its strongest reason."""
    suspect = assessed(**evidence).suspects[0]
    return suspect.service, suspect.reasons[0].text

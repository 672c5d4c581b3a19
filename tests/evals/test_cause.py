"""The synthetic cases of the ranking: all are right, and no signal can be removed unnoticed."""

from typing import get_args

import pytest

from evals.cause.cases import CASES
from rules.analyze import analyze
from rules.cause.weights import WEIGHTS, IndicationKind
from rules.domain.thresholds import Thresholds


def first_suspect(case, weights):
    return [one.service for one in analyze(case.evidence, Thresholds(), weights).ranking.suspects[:1]]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_the_cause_comes_first_and_needs_its_signal(case):
    assert first_suspect(case, WEIGHTS) == [case.cause]
    if case.needs:
        assert first_suspect(case, {**WEIGHTS, case.needs: 0}) != [case.cause]


def test_every_signal_has_a_weight_and_a_case():
    assert set(get_args(IndicationKind)) == WEIGHTS.keys() == {case.needs for case in CASES} - {None}

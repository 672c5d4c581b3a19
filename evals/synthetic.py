"""Synthetic evidence, for the simulation and the tests."""

import math
from collections.abc import Iterable
from random import Random

from diagnose.pipeline.request import window_of
from rules.domain.changes import Deployment, FlagChange, Rollouts
from rules.domain.evidence import Evidence
from rules.domain.results import Available, Unavailable
from rules.domain.thresholds import Thresholds
from rules.measure.traffic import Traffic, labelled

NOT_SET_UP = Unavailable("not_set_up", "not set up")


def poisson(random: Random, mean: float) -> int:
    if mean > 50:
        return max(0, round(random.gauss(mean, math.sqrt(mean))))
    count, clock = 0, random.expovariate(1)
    while clock < mean:
        count, clock = count + 1, clock + random.expovariate(1)
    return count


def evidence_of(
    traffic: Iterable[Traffic],
    deployments: Iterable[Deployment],
    start: float,
    end: float,
    flags: Iterable[FlagChange] = (),
) -> Evidence:
    """About the first service in `traffic`, with metrics, deployments and flags complete."""
    metrics = tuple(traffic)
    return Evidence(
        service=metrics[0].service,
        window=window_of(start, end, Thresholds()),
        metrics=Available(labelled(metrics)),
        deployments=Available(Rollouts(tuple(deployments))),
        flags=Available(tuple(flags)),
        logs=NOT_SET_UP,
        traces=NOT_SET_UP,
        runbooks=NOT_SET_UP,
        dependencies=NOT_SET_UP,
    )

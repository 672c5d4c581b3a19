"""How often the policy advises a rollback that is wrong, or misses one, beside the bare threshold.

    python -m evals.simulation [RUNS]

Each run is synthetic: a deployment with nothing else in the way of a rollback, and a baseline of three hours,
or of one. The bare rule is even told the true onset.
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from evals.synthetic import evidence_of, poisson
from rules.domain.changes import Deployment
from rules.domain.thresholds import Thresholds
from rules.measure.counts import Comparison, before, between, total
from rules.measure.traffic import Point, Series, Traffic
from rules.policy.facts import measure
from rules.policy.verdict import decide

DEPLOYED = 1_800_000_000.0
ONE_LOOK = (10,)
TEN_MINUTES = tuple(range(1, 11))
HALF_AN_HOUR = tuple(range(1, 31))
LIMITS = Thresholds()


@dataclass(frozen=True)
class Service:
    name: str
    requests: int
    errors: float
    """Both per minute."""
    clump: int = 1
    """Errors come this many at a time."""
    history: int = 180


SPARSE = Service("sparse", 200, 0.1)
STEADY = Service("steady", 1000, 1)
BURSTY = Service("bursty", 1000, 1, clump=20)
BUSY = Service("busy", 10_000, 30)
SERVICES = (
    Service("very sparse", 50, 0.02),
    SPARSE,
    STEADY,
    Service("in fives", 1000, 1, clump=5),
    BURSTY,
    Service("bursty, 1 h known", 1000, 1, clump=20, history=60),
    BUSY,
)


@dataclass(frozen=True)
class Shares:
    """Of the runs in which some look said rollback."""

    policy: float
    bare: float


def simulate(service: Service, ratio: float, looks: Sequence[int], runs: int) -> Shares:
    random = Random(f"{service.name} {ratio} {len(looks)}")
    policy = bare = 0
    for _ in range(runs):
        points = _counts(random, service, ratio, max(looks))
        policy += any(_policy_rolls_back(points, minute) for minute in looks)
        bare += any(_bare_rule_rolls_back(points, minute) for minute in looks)
    return Shares(policy / runs, bare / runs)


def _counts(random: Random, service: Service, ratio: float, minutes: int) -> list[Point]:
    points = []
    for minute in range(-service.history, minutes):
        clumps = poisson(random, service.errors * (ratio if minute >= 0 else 1) / service.clump)
        points.append(Point(DEPLOYED + 60 * minute, service.requests, clumps * service.clump))
    return points


def _policy_rolls_back(points: list[Point], minute: int) -> bool:
    traffic = Traffic("shop", 60, (Series(tuple(points)),))
    deployments = [
        Deployment("old", "shop", "v1", DEPLOYED - 86400, migration="none"),
        Deployment("new", "shop", "v2", DEPLOYED, migration="none"),
    ]
    evidence = evidence_of([traffic], deployments, DEPLOYED, DEPLOYED + 60 * minute)
    return decide(measure(evidence, LIMITS), LIMITS).action == "rollback"


def _bare_rule_rolls_back(points: list[Point], minute: int) -> bool:
    baseline = before(points, DEPLOYED)[-60:]
    return Comparison(total(baseline), total(between(points, DEPLOYED, DEPLOYED + 60 * minute))).exceeds(
        LIMITS.ratio
    )


def main(runs: int) -> None:
    print("False rollbacks, with nothing changed\n")
    print(
        "| Service | Errors a minute | One look | Bare rule | Every minute for 30 | Bare rule |\n"
        + "|---" * 6
        + "|"
    )
    for service in SERVICES:
        once, often = simulate(service, 1, ONE_LOOK, runs), simulate(service, 1, HALF_AN_HOUR, runs // 4)
        shares = " | ".join(f"{share:.1%}" for share in (once.policy, once.bare, often.policy, often.bare))
        print(f"| {service.name} | {service.errors:g} | {shares} |", flush=True)
    print("\nMissed rollbacks, looking every minute for 10\n")
    print("| Service | True ratio | Missed | Bare rule |\n" + "|---" * 4 + "|")
    for service, ratio in (SPARSE, 30), (STEADY, 4), (STEADY, 6), (BURSTY, 10), (BURSTY, 30), (BUSY, 4):
        caught = simulate(service, ratio, TEN_MINUTES, runs // 2)
        print(f"| {service.name} | {ratio} | {1 - caught.policy:.1%} | {1 - caught.bare:.1%} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 2000)

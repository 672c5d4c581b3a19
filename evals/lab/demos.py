"""The demos: incidents at their real pace, judged by the default policy after an hour of healthy traffic."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

from evals.lab.lab import Lab, open_lab
from evals.lab.record import checked_output

RATE = 6.0
MINUTE = 60.0
HISTORY = 60 * MINUTE

Story = Callable[[Lab], Iterator[str]]


def _bad_deployment(lab: Lab) -> Iterator[str]:
    lab.deploy("coupon-bug").wait(8 * MINUTE)
    yield "bad-deployment"


def _dependency_outage(lab: Lab) -> Iterator[str]:
    lab.deploy().wait(6.5 * MINUTE)
    yield "good-deployment"
    lab.card_network(down=True).wait(5 * MINUTE)
    yield "dependency-outage"


def _slow_canary(lab: Lab) -> Iterator[str]:
    lab.deploy("slow-query", share=0.1).wait(8 * MINUTE)
    yield "slow-canary"


STORIES: tuple[Story, ...] = (_bad_deployment, _dependency_outage, _slow_canary)
"""Each needs a lab of its own, and yields a demo's name at the moment to record it."""


def record_story(story: Story, scratch: Path, into: Path) -> None:
    with open_lab(scratch, RATE) as lab:
        lab.configure(lambda settings: settings | {"policy": {}})
        # So that the story begins early in a minute, and its first interval is nearly whole.
        lab.wait(HISTORY - time.time() % MINUTE)
        for name in story(lab):
            end = str(int(time.time() // MINUTE * MINUTE))
            checked_output(lab.gate("--end-time", end, "--record", into / f"{name}.json.gz", "--exit-zero"))

"""Synthetic incidents, written in minutes from 10:00. Unless told otherwise, v2 was deployed at -1."""

from dataclasses import replace
from random import Random

from evals.synthetic import evidence_of, poisson
from rules.analyze import analyze
from rules.assess.build import Context, assess
from rules.domain.changes import Deployment, FlagChange
from rules.domain.thresholds import Thresholds
from rules.measure.traffic import Point, Series, Traffic
from tests.support.queries import START

USUAL = 0.004


def minute(number):
    return START + 60 * number


def rate(*spells, usual=USUAL):
    """Each spell is (from, to, value); the last that fits wins."""
    return lambda now: next(
        (value for since, until, value in reversed(spells) if since <= now < until), usual
    )


def jump(value, at=0, usual=USUAL):
    return rate((at, 9999, value), usual=usual)


def series(
    errors=USUAL,
    requests=3000,
    *,
    latency=None,
    rejected=0,
    since=-180,
    until=15,
    step=60,
    seed=None,
    **names,
):
    """Rates and requests a minute are numbers, or functions of the minute. With a seed, counts are random."""
    random = Random(f"{seed} {names}")

    def point(now):
        share, load, slow, refused = (
            v(now) if callable(v) else v for v in (errors, requests, latency, rejected)
        )
        served = load * step / 60
        if seed is None:
            return Point(minute(now), served, served * share, slow, served * refused)
        served, slow = poisson(random, served), slow and slow * random.uniform(0.93, 1.07)
        return Point(
            minute(now), served, min(served, poisson(random, served * share)), slow, served * refused
        )

    count = round((until - since) * 60 / step)
    return Series(tuple(point(since + index * step / 60) for index in range(count)), **names)


def traffic(*parts, service="checkout"):
    return Traffic(service, parts[0].points[1].time - parts[0].points[0].time, parts)


def deploy(version, at, status="succeeded", migration="none", service="checkout", **more):
    return Deployment(
        f"dep-{version}@{at}", service, version, minute(at), status=status, migration=migration, **more
    )


def flag(name, at, service="checkout", old="off", new="on"):
    return FlagChange(minute(at), name, service, old, new)


V1, V2 = deploy("v1", -5000), deploy("v2", -1)


def evidence(*parts, deployments=(V1, V2), flags=(), others=(), start=3, end=15, **readings):
    made = evidence_of([traffic(*parts), *others], deployments, minute(start), minute(end), flags)
    return replace(made, **readings)


def assessed(seen, **limits):
    return assess(analyze(seen, Thresholds(**limits)), Context("0" * 8, "0", "0"))


def judged(*parts, **more):
    return assessed(evidence(*parts, **more))


def verdict(assessment):
    return assessment.recommended_action, assessment.reason

"""What excuses an anomaly: the same time on earlier days, a rollout's warm-up, and time to recover."""

import math
from dataclasses import replace

from rules.detect.anomaly import Anomaly, Excuse
from rules.detect.context import Context
from rules.detect.judge import LIKELY
from rules.detect.rates import Rates
from rules.domain.window import DAY
from rules.stats.comparison import Comparison, Counts, z_needed

_DAYS = 7
_DAILY_SLACK = 900.0
"""A nightly job starts about this much earlier or later."""


def happens_daily(anomaly: Anomaly, history: Rates, context: Context) -> bool:
    """Whether it was about as bad at the same time on a day before the onset."""
    size = max(1, round((anomaly.ended - anomaly.onset) / history.step))
    for days in range(1, _DAYS + 1):
        since, until = anomaly.onset - days * DAY, anomaly.ended - days * DAY
        if until > anomaly.onset:
            continue
        near = history.between(since - _DAILY_SLACK - history.step + 1, until + _DAILY_SLACK)
        usual = [index for index in near if context.is_usual(history.times[index], history.step)]
        spans = (usual[first : first + size] for first in range(len(usual) - size + 1))
        if any(_is_as_bad(anomaly, history, history.total(span)) for span in spans):
            return True
    return False


def _is_as_bad(anomaly: Anomaly, history: Rates, counts: Counts) -> bool:
    criteria, usual = anomaly.criteria, anomaly.comparison.reference
    events = counts.events * history.unit / anomaly.rates.unit
    # A coarse interval waters a short burst down.
    dilution = history.step / (anomaly.ended - anomaly.onset)
    if dilution > 1:
        events = max(0.0, events + (dilution - 1) * (events - usual.rate * counts.exposure))
    then, now = Counts(events, counts.exposure), anomaly.comparison.current
    rise = criteria.oriented(Comparison(usual, then))
    further = criteria.oriented(Comparison(then, now))
    was_raised = rise.exceeds(criteria.raised) and rise.z_score > z_needed(LIKELY)
    # That day must account for at least half of today's rise, on a scale of ratios.
    allowed = min(criteria.factor, max(criteria.raised, rise.ratio or math.inf))
    return was_raised and not (further.exceeds(allowed) and further.z_score > z_needed(LIKELY))


def with_warm_up(anomaly: Anomaly, context: Context) -> Anomaly:
    """The anomaly, in doubt until it outlasts a rollout's warm-up or is severe.."""
    t = context.thresholds
    rollout = context.rollout_before(anomaly.onset, anomaly.rates.step, t.recent)
    if rollout is None or anomaly.excuse or not anomaly.is_dated:
        return anomaly
    if not anomaly.going_on:
        over_by = min(rollout.until, context.window.end) + t.recent
        return (
            _warm_up_ended(anomaly, anomaly.ended, context)
            if anomaly.ended - anomaly.rates.step < over_by
            else anomaly
        )
    if anomaly.signal == "errors" and anomaly.current >= t.severe_error_rate:
        return anomaly
    warm = max(rollout.since, min(rollout.until, anomaly.onset)) + t.recent
    later = anomaly.part(warm, math.inf)
    if later.exceeds(anomaly.criteria.raised) and later.z_score > z_needed(LIKELY):
        return replace(anomaly, past_ratio=anomaly.past_ratio and later.exceeds(t.raised))
    if anomaly.ended - warm >= t.recent and not later.exceeds(anomaly.criteria.raised):
        return _warm_up_ended(anomaly, warm, context)
    return replace(anomaly, doubt=anomaly.doubt or "warming_up")


def _warm_up_ended(anomaly: Anomaly, ended: float, context: Context) -> Anomaly:
    recovers_at = ended + context.thresholds.min_observation
    excuse: Excuse | None = "warm_up" if anomaly.rates.end >= recovers_at else None
    return replace(anomaly, going_on=False, ended=ended, recovers_at=recovers_at, excuse=excuse)


def with_recovery(anomaly: Anomaly, context: Context) -> Anomaly:
    recovered = not anomaly.going_on and context.window.end > anomaly.recovers_at
    return replace(anomaly, excuse="recovered") if recovered and not anomaly.excuse else anomaly

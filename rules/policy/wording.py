"""Describes anomalies in words."""

from rules.detect.anomaly import Anomaly
from rules.domain.series import Labels
from rules.stats.comparison import Comparison
from rules.text.figures import amount, percent, times
from rules.text.times import clock, moment


def slice_name(labels: Labels) -> str:
    """Such as `POST /pay`, `POST /pay on v2` or `instance web-3`; empty for the whole service."""
    words = [labels.get("endpoint"), labels.get("version")]
    words += [f"{name} {labels[name]}" for name in ("instance", "zone") if name in labels]
    return " on ".join(filter(None, words))


def against(comparison: Comparison) -> str:
    """`8.4× the baseline`, or the rate itself where there is no ratio."""
    if comparison.ratio is not None:
        return f"{times(comparison.ratio)} the baseline"
    rate = percent(comparison.current.rate)
    return f"{rate} against none in the baseline" if comparison.reference.exposure else rate


def describe(anomaly: Anomaly) -> str:
    """What got how much worse, such as `errors of POST /pay are 8.4× the baseline`."""
    name = slice_name(anomaly.labels)
    of, now, usual = f" of {name}" * bool(name), anomaly.current, anomaly.reference or 0.0
    to = f" to {name}" * bool(name)
    are, is_ = ("are", "is") if anomaly.going_on else ("were", "was")
    beside = f"on {anomaly.old_version}" if anomaly.old_version else "before"
    match anomaly.signal:
        case "errors" if anomaly.factor and anomaly.factor > anomaly.criteria.raised:
            other = f"those of {anomaly.old_version}" if anomaly.old_version else "the baseline"
            return f"errors{of} {are} {times(anomaly.factor)} {other}"
        case "errors":
            was = f", against {percent(usual) if usual else 'none'} {beside}" * anomaly.is_dated
            return f"{percent(now)} of requests{to} fail{'' if anomaly.going_on else 'ed'}{was}"
        case "latency" | "latency_p99":
            what = "latency" if anomaly.signal == "latency" else "p99 latency"
            return f"{what}{of} {is_} {amount(now)} ms, against {amount(usual)} ms {beside}"
        case "rejections":
            return f"{percent(now)} of requests{to} {are} rejected, against {percent(usual)} {beside}"
        case "successes":
            return f"successful requests{of} fell from {amount(usual)} to {amount(now)} a minute"
        case "restarts":
            return f"{anomaly.service} restarted {now:,.0f} times"
        case "reporting":
            return f"{anomaly.service} was down or sent no metrics in {anomaly.counts.events:,.0f} intervals"


def describe_with_time(anomaly: Anomaly, end: float) -> str:
    """The same with `since 03:02 UTC`, or `from 03:02 to 03:09 UTC`. A day other than `end`'s is named."""
    # The start of an interval that was mostly well can lie before the release that caused it.
    mostly_well = anomaly.began - anomaly.onset > anomaly.rates.step / 2
    onset = round(anomaly.began) if mostly_well else anomaly.onset
    day = f"{moment(onset):%b %d} " * (end - onset > 12 * 3600)
    text = describe(anomaly)
    when = f"since {day}{clock(onset)} UTC" if anomaly.is_dated else "in all that was read"
    if not anomaly.going_on:
        when = f"from {day}{clock(onset)} to {clock(anomaly.ended)} UTC"
    return f"{text}{',' * (', ' in text)} {when}"

"""Numbers as the assessment words them."""

from rules.measure.counts import Comparison, Counts


def percent(share: float) -> str:
    return (
        f"{share:.0%}" if share >= 0.1 or not share else f"{share:.1%}" if share >= 0.01 else f"{share:.2%}"
    )


def times(ratio: float) -> str:
    return f"{ratio:,.0f}×" if ratio >= 100 else f"{ratio:.1f}×"


def out_of(counts: Counts) -> str:
    return f"{counts.errors:,.0f} of {counts.requests:,.0f}"


def against(comparison: Comparison, version: str = "") -> str:
    """`8.4× the baseline`, or `8.4× those of v1`; the rate itself where there is no ratio."""
    other = version or "the baseline"
    if comparison.ratio is not None:
        return f"{times(comparison.ratio)} {'those of ' if version else ''}{other}"
    rate = percent(comparison.current.rate)
    return f"{rate} against none in {other}" if comparison.baseline.requests else rate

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


def against(comparison: Comparison, other: str = "the baseline") -> str:
    """`8.4× the baseline`, or the rate itself where there is no ratio."""
    if comparison.ratio is not None:
        return f"{times(comparison.ratio)} {other}"
    rate = percent(comparison.current.rate)
    return f"{rate} against none in {other}" if comparison.baseline.requests else rate

"""A quick check that spares most slices the full test, so that thousands of endpoints stay cheap."""

import math
from itertools import accumulate

from rules.detect.context import Context
from rules.detect.rates import Rates
from rules.detect.signals import Criteria

_DEVIATIONS = 2.5


def may_be_worse(rates: Rates, criteria: Criteria, context: Context) -> bool:
    """False only if no recent span of 1, 2, 4, … intervals is raised above the best earlier quarter."""
    size = len(rates.times)
    if size < 2 or not any(rates.events):
        return False
    events, exposure = [0.0, *accumulate(rates.events)], [0.0, *accumulate(rates.exposure)]

    def rate(left: int, right: int) -> float:
        return (events[right] - events[left]) / (exposure[right] - exposure[left] or 1)

    quarter = max(1, size // 4)
    quarters = [rate(left, left + quarter) for left in range(0, size - quarter, quarter)]
    sign = -1 if criteria.falls else 1
    usual = min(quarters) if sign > 0 else max(quarters)
    limit = usual * criteria.raised**sign
    first = max(1, rates.between(context.window.end - 3 * context.thresholds.recovery - rates.step).start)
    for length in (2**power for power in range(size.bit_length())):
        for right in range(size, max(first, length) - 1, -max(1, length // 2)):
            seen, exposed = events[right] - events[right - length], exposure[right] - exposure[right - length]
            if sign * (seen - limit * exposed) > 0 and abs(seen - usual * exposed) > _DEVIATIONS * math.sqrt(
                usual * exposed + 0.25
            ):
                return True
    return False

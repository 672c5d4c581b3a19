"""Writing PromQL. Outside text enters a query only as the quoted value of a `Matcher`."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

Labels = Mapping[str, str]

MEMORY = 30
"""A series that had no sample in this many steps is taken for a new one."""
PART = "diagnose_part"

_MATCHER = r'\s*([a-zA-Z_]\w*)\s*(=~|!~|!=|=)\s*("(?:[^"\\]|\\.)*")\s*(?:,|$)'


class Matcher(NamedTuple):
    label: str
    operator: str
    value: str

    def __str__(self) -> str:
        return f"{self.label}{self.operator}{json.dumps(self.value, ensure_ascii=False)}"

    def holds(self, labels: Labels) -> bool:
        seen = labels.get(self.label, "")
        same = bool(re.fullmatch(self.value, seen)) if "~" in self.operator else seen == self.value
        return same != self.operator.startswith("!")


Matchers = tuple[Matcher, ...]


def parse_matchers(text: str) -> Matchers:
    """The matchers in `a="b", c=~"d"`, with or without braces around them."""
    rest, matchers = text.strip().removeprefix("{").removesuffix("}").strip(), []
    while rest:
        if not (found := re.match(_MATCHER, rest, re.ASCII)):
            raise ValueError('write label matchers with double quotes, like namespace="prod",code=~"5.."')
        try:
            matchers.append(Matcher(found[1], found[2], json.loads(found[3])))
            matchers[-1].holds({})
        except (ValueError, re.error) as error:
            raise ValueError(f"the value for {found[1]} has a bad escape or regular expression") from error
        rest = rest[found.end() :]
    return tuple(matchers)


def written(matchers: Iterable[Matcher]) -> str:
    return ",".join(map(str, matchers))


def select(metric: str, matchers: Iterable[Matcher]) -> str:
    return f"{metric}{{{written(matchers)}}}"


def any_of(texts: Iterable[str]) -> str:
    """A regular expression for exactly these texts."""
    return "|".join(re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text) for text in dict.fromkeys(texts))


def among(label: str, values: Sequence[str]) -> Matcher:
    return Matcher(label, "=", values[0]) if len(values) == 1 else Matcher(label, "=~", any_of(values))


def numbered(queries: Iterable[str]) -> list[str]:
    """Queries that can share a request, as `PART` tells their rows apart. Empty ones only take a number."""
    return [f'label_replace({each}, "{PART}", "{n}", "", "")' for n, each in enumerate(queries) if each]


def aggregate(function: str, labels: Iterable[str], expression: str) -> str:
    return f"{function} by ({','.join(dict.fromkeys(labels))}) ({expression})"


def series_count(selectors: Iterable[str], labels: Iterable[str], seconds: int) -> str:
    # Unlike the other range functions, `last_over_time` keeps the metric's name.
    return aggregate(
        "count", labels, " or ".join(f"last_over_time({each}[{seconds}s])" for each in selectors)
    )


def sample_spacing(selector: str, step: int) -> str:
    """The scrape interval if it is longer than `step`, however short the history. Else at most `step`."""
    advance = f"timestamp({selector}) - timestamp({selector} offset {step}s) > 0"
    return f"min_over_time(({advance})[{max(600, 10 * step)}s:{step}s])"


def increments(selector: str, step: int) -> str:
    """What each counter gained in a step: its last value less the one before.

    `increase` will not do. It extrapolates, needs two samples in the step, and takes the smallest
    dip between merged replicas for a restart, which counts the whole counter again.
    """
    return f"{_within('last', selector, step)} - {_before(selector, step, 2)}"


def restarts(selector: str, step: int) -> str:
    """What each counter that fell by over a tenth held when it did. This makes up for the fall."""
    # Arithmetic between series is what costs the server, so those that never fell are dropped first.
    lowest = f"({_within('min', selector, step)} and resets({selector}[{3 * step}s]) > 0)"
    before = f"({_before(selector, step, 2)} > ({lowest} + 1) / 0.9)"
    return f"{_within('max', selector, step)} > {before} > {_within('last', selector, step)} or {before}"


def arrivals(selector: str, step: int) -> str:
    """What each counter that was absent just before a step has gained since it was last seen, or in all."""
    arrived = f"({_within('last', selector, step)} unless {_before(selector, step, 2)})"
    return f"{arrived} - {_before(selector, step, MEMORY)} >= 0 or {arrived}"


def summed_rate(selector: str, step: int, labels: Sequence[str]) -> str:
    """A cheap estimate, enough for a ratio. A step that holds only one scrape borrows the one before."""
    rates = (f"rate({selector}[{steps * step * 1000 - 1}ms])" for steps in (1, 2))
    return " or ".join(aggregate("sum", labels, rate) for rate in rates)


def _within(function: str, selector: str, step: int) -> str:
    # Before Prometheus 3 a range includes its left edge, whose sample belongs to the step before.
    return f"{function}_over_time({selector}[{step * 1000 - 1}ms])"


def _before(selector: str, step: int, steps: int) -> str:
    return f"last_over_time({selector}[{steps * step * 1000 - 1}ms] offset {step}s)"

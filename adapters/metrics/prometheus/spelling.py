"""Names with dots, as OpenTelemetry sends them. The rest of the package knows only their underscored form."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from adapters.metrics.prometheus.promql import quoted

# A metric, a label that `label_replace` reads, any other text in quotes, or a word.
_TOKEN = re.compile(r'(?P<metric>\w+)\{|(?<=", )"(?P<source>\w+)"(?=, )|"(?:[^"\\]|\\.)*"|(?P<word>\w+)')


def underscored(name: str) -> str:
    return name.replace(".", "_")


@dataclass(frozen=True)
class Spelling:
    """The server's names, by their underscored form."""

    metrics: Mapping[str, str] = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=dict)
    quotes: bool = True
    """Prometheus 3 reads such a label in quotes, and an older VictoriaMetrics only without them."""

    @classmethod
    def of(cls, metrics: Iterable[str], labels: Iterable[str], quotes: bool) -> "Spelling":
        names = set(metrics)
        return cls(
            {key: name for key, name in _dotted(names).items() if key not in names}, _dotted(labels), quotes
        )

    def query(self, query: str) -> str:
        """The query in the server's spelling, if it is about a metric with dots."""
        if self.metrics and any(token["metric"] in self.metrics for token in _TOKEN.finditer(query)):
            return _TOKEN.sub(self._respelled, query)
        return query

    def _respelled(self, token: re.Match[str]) -> str:
        if metric := self.metrics.get(token["metric"]):
            return f"{{__name__={quoted(metric)},"
        if label := self.labels.get(token["source"] or token["word"]):
            return quoted(label) if self.quotes or token["source"] else label
        return token[0]


def _dotted(names: Iterable[str]) -> dict[str, str]:
    return {underscored(name): name for name in names if re.fullmatch(r"\w+(\.\w+)+", name)}

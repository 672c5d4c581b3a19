"""A fake of Loki that follows its documentation: limits, bounds, steps and plain-text errors."""

import json
import re
from bisect import bisect_right
from dataclasses import dataclass, field

from tests.support.fake_http import Response

STRING = r'"(?:[^"\\]|\\.)*"'
LOG_QUERY = rf"\{{((?:\w+={STRING}(?:, )?)+)\}}((?: [|!]~ {STRING})*)"
METRIC_QUERY = rf"sum\(count_over_time\({LOG_QUERY} \[(\d+)ms\] offset (\d+)ms\)\)"


def nanoseconds(text):
    return int(text) * (10**9 if len(text) <= 10 else 1)


@dataclass
class FakeLoki:
    entries: list = field(default_factory=list)
    max_entries: int = 5000
    tenant: str | None = None
    warnings: list = field(default_factory=list)
    metadata: dict = field(default_factory=dict)
    """More structured metadata, by a line's text."""

    def load(self, lines, **labels):
        """Lines are (time, level, text). The level becomes structured metadata."""
        labels = labels or {"service_name": "checkout"}
        self.entries += [(round(time * 1e3) * 10**6, labels, level, text) for time, level, text in lines]
        self.entries.sort(key=lambda entry: entry[0])
        return self

    def __call__(self, request):
        if self.tenant and not request.headers["X-Scope-OrgID"]:
            return Response("no org id", 401)
        entries = self.entries if request.headers["X-Scope-OrgID"] == self.tenant else []
        asked = request.params
        start, end = nanoseconds(asked["start"]), nanoseconds(asked["end"])
        if label := re.fullmatch(r"/loki/api/v1/label/(\w+)/values", request.path):
            values = {labels.get(label[1]) for time, labels, *_ in entries if start <= time < end} - {None}
            return {"status": "success", **({"data": sorted(values)} if values else {})}
        if metric := re.fullmatch(METRIC_QUERY, asked["query"]):
            times = [entry[0] for entry in _matching(entries, *metric.groups()[:2])]
            step, width, offset = float(asked["step"]) * 1000, metric[3], metric[4]
            return self._answer(
                _matrix(times, start, end, *(int(ms) * 10**6 for ms in (step, width, offset)))
            )
        if not (log := re.fullmatch(LOG_QUERY, asked["query"])):
            return Response("parse error: syntax error", 400)
        if (limit := int(asked.get("limit", 100))) > self.max_entries:
            sizes = f"limit > max_entries_limit_per_query ({limit} > {self.max_entries})"
            return Response(f"max entries limit per query exceeded, {sizes}", 400)
        found = _matching([entry for entry in entries if start <= entry[0] < end], *log.groups())
        page = (found if asked.get("direction") == "forward" else found[::-1])[:limit]
        return self._answer(
            _streams(page, self.metadata, bool(request.headers["X-Loki-Response-Encoding-Flags"]))
        )

    def _answer(self, data):
        return {"status": "success", "data": data, **({"warnings": self.warnings} if self.warnings else {})}


def _matching(entries, matchers, filters):
    wanted = {key: json.loads(value) for key, value in re.findall(rf"(\w+)=({STRING})", matchers)}
    found = [entry for entry in entries if wanted.items() <= entry[1].items()]
    for sign, regex in re.findall(rf" ([|!])~ ({STRING})", filters):
        search = re.compile(json.loads(regex), re.ASCII).search
        found = [entry for entry in found if bool(search(entry[3])) == (sign == "|")]
    return found


def _matrix(times, start, end, step, width, offset):
    """Points lie on multiples of the step, and each counts a range that takes in its end."""
    points = range(start - start % step, end + -end % step + 1, step)
    counts = (
        (at, bisect_right(times, at - offset) - bisect_right(times, at - offset - width)) for at in points
    )
    values = [[at / 10**9, str(count)] for at, count in counts if count]
    return {"resultType": "matrix", "result": [{"metric": {}, "values": values}] if values else []}


def _streams(entries, more_metadata, categorized):
    streams = {}
    for time, labels, level, text in entries:
        metadata = {"detected_level": level, **more_metadata.get(text, {})}
        key = json.dumps(labels if categorized else labels | metadata)
        extra = [{"structuredMetadata": metadata}] if categorized else []
        streams.setdefault(key, []).append([str(time), text, *extra])
    result = [{"stream": json.loads(key), "values": values} for key, values in streams.items()]
    return {"resultType": "streams", "result": result}

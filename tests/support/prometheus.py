"""A real Prometheus or VictoriaMetrics that holds the series that a test gives it.

with prometheus(traffic("checkout", start, requests=[1000] * 60, errors=[5] * 50 + [80] * 10)) as url:
"""

import subprocess
from collections import defaultdict
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import httpx

from evals.processes import answers, free_port, running, wait_until
from tests.support.fake_http import Response, serve
from tests.support.programs import program
from tests.support.queries import START

FORM = {"Content-Type": "application/x-www-form-urlencoded"}


class Stored(NamedTuple):
    metric: str
    labels: dict
    samples: list
    """Pairs of time and value."""


def scraped(metric, labels, start, values, every=60):
    """A series with these very values, the first at `start`. None is a scrape that did not have it."""
    samples = [(start + n * every, value) for n, value in enumerate(values) if value is not None]
    return Stored(metric, labels, samples)


def counter(metric, labels, start, counts, step=60, scrapes=1):
    """A counter that is 0 at `start` and gains each count in one step, over so many scrapes."""
    gains = [count / scrapes for count in counts for _ in range(scrapes)]
    return scraped(metric, labels, start, accumulate(gains, initial=0), step / scrapes)


def traffic(service, start, requests, errors, step=60, scrapes=1, **labels):
    """`http_requests_total` from the counts in each step. Labels may be `route`, `method`, `version`..."""
    successes = [total - failed for total, failed in zip(requests, errors, strict=True)]
    return [
        counter("http_requests_total", {"job": service, "code": code, **labels}, start, counts, step, scrapes)
        for code, counts in (("200", successes), ("500", errors))
    ]


def pod(name, tag, first, last, *, owner=None, namespace="shop", waiting="", terminated="", restarts=()):
    """What kube-state-metrics shows of a pod with a sidecar, between these minutes from `START`."""
    kind, owner_name = owner or ("ReplicaSet", name.rpartition("-")[0])
    own = {"job": "kube-state-metrics", "namespace": namespace, "pod": name, "uid": f"{name}{first}"}
    start, ones = START + 60 * first, [1] * (last - first + 1)

    def series(metric, values=ones, **labels):
        return scraped(f"kube_pod_{metric}", {**own, **labels}, start, values)

    reasons = {"waiting": waiting, "last_terminated": terminated}
    return [
        series("created", [start] * len(ones)),
        series("owner", owner_kind=kind, owner_name=owner_name),
        series("container_info", container="app", image_spec=f"registry.example:5000/shop/app:{tag}"),
        series("container_info", container="istio-proxy", image_spec="istio/proxyv2:1.24"),
        series("container_status_restarts_total", restarts or [0] * len(ones), container="app"),
        *(
            series(f"container_status_{state}_reason", container="app", reason=reason)
            for state, reason in reasons.items()
            if reason
        ),
    ]


class Counts(NamedTuple):
    requests: float
    errors: float
    latency: float | None = None
    rejected: float | None = None


def slices(series, *names):
    """The counts at each time, for each slice of the breakdown by these labels. The key is their values."""
    found = defaultdict(lambda: defaultdict(dict))
    for each in series:
        if each.signal in Counts._fields and set(each.labels) == set(names):
            for time, value in zip(each.times, each.values, strict=True):
                found[tuple(each.labels[name] for name in names)][time][each.signal] = value
    return {key: {time: Counts(**row) for time, row in rows.items()} for key, rows in found.items()}


def by_endpoint(result):
    """The slices of the service that was asked about, by endpoint and version."""
    return slices(result.value.services[0].series, "endpoint", "version")


def latest(result):
    """Each service's requests and errors in the last interval."""
    totals = {}
    for each in result.value.services:
        parts = slices(each.series, "endpoint", "version") or slices(each.series)
        lasts = [counts[max(counts)] for counts in parts.values()]
        totals[each.service] = (sum(c.requests for c in lasts), sum(c.errors for c in lasts))
    return totals


@contextmanager
def relay(url, intercept=lambda _: None):
    """A server in front of the real one, which may answer some requests itself."""

    def answer(request):
        if own := intercept(request):
            return own
        real = session.request(request.method, url + request.target, content=request.body, headers=FORM)
        return Response(real.content, real.status_code)

    with httpx.Client(timeout=60) as session, serve(answer) as server:
        yield server


def _lines(series, per_second):
    for metric, labels, samples in series:
        escapes = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})
        pairs = ",".join(f'{name}="{value.translate(escapes)}"' for name, value in labels.items())
        for time, value in samples:
            yield f"{metric}{{{pairs}}} {value} {round(time * per_second, 3):.15g}\n"


@contextmanager
def prometheus(series, *flags):
    """Gives the server's URL."""
    server, promtool, address = program("prometheus"), program("promtool"), f"127.0.0.1:{free_port()}"
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "data").mkdir()
        (folder / "prometheus.yml").write_text("global: {}\n")
        (folder / "series").write_text("".join(_lines(series, 1)) + "# EOF\n", encoding="utf-8")
        backfill = [promtool, "tsdb", "create-blocks-from", "openmetrics", "series", "data"]
        subprocess.run(backfill, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        words = [server, "--config.file=prometheus.yml", f"--web.listen-address={address}"]
        words += ["--storage.tsdb.path=data", "--storage.tsdb.retention.time=100y", *flags]
        with running(words, folder / "log", lambda: answers(f"http://{address}/-/ready")):
            yield f"http://{address}"


@contextmanager
def victoria_metrics(series):
    """Gives the server's URL."""
    server, address = program("victoria-metrics"), f"127.0.0.1:{free_port()}"
    words = [server, f"-httpListenAddr={address}", "-storageDataPath=data", "-retentionPeriod=100y"]
    url = f"http://{address}"
    with TemporaryDirectory() as name, running(words, Path(name) / "log", lambda: answers(f"{url}/health")):
        text = "".join(_lines(series, 1000))
        httpx.post(f"{url}/api/v1/import/prometheus", content=text, timeout=60).raise_for_status()
        wait_until(lambda: _searchable(url) >= len(series), "VictoriaMetrics to index the series")
        yield url


def _searchable(url):
    httpx.get(f"{url}/internal/force_flush", timeout=60)
    return httpx.get(f"{url}/api/v1/series/count", timeout=60).json()["data"][0]

"""A real Prometheus or VictoriaMetrics that holds the series that a test gives it.

with prometheus(traffic("checkout", start, requests=[1000] * 60, errors=[5] * 50 + [80] * 10)) as url:
"""

import subprocess
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import httpx

from evals.processes import answers, free_port, running, wait_until
from tests.support.programs import program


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


def _lines(series, per_second):
    for metric, labels, samples in series:
        escapes = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})
        pairs = ",".join(f'{name}="{value.translate(escapes)}"' for name, value in labels.items())
        for time, value in samples:
            yield f"{metric}{{{pairs}}} {value} {round(time * per_second, 3):.15g}\n"


@contextmanager
def prometheus(series):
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
        words += ["--storage.tsdb.path=data", "--storage.tsdb.retention.time=100y"]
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

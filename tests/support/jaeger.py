"""A real Jaeger on loopback."""

import secrets
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

from evals.processes import answers, free_port, running, wait_until
from tests.support.programs import program

# Each of these listens on every interface unless it is told otherwise.
LISTENERS = (
    "query.http-server.host-port",
    "query.grpc-server.host-port",
    "admin.http.host-port",
    "http-server.host-port",
    "collector.grpc-server.host-port",
    "collector.http-server.host-port",
    "collector.zipkin.host-port",
    "processor.jaeger-binary.server-host-port",
    "processor.jaeger-compact.server-host-port",
    "processor.zipkin-compact.server-host-port",
)


def trace(time, caller="checkout", callee="payments", failed=False):
    """One request to `caller`, which calls `callee`, as Zipkin spans. Only the callee's span fails."""
    trace_id = secrets.token_hex(16)

    def span(service, name, kind, milliseconds, parent=None, **tags):
        return {
            "traceId": trace_id,
            "id": secrets.token_hex(8),
            **({"parentId": parent["id"]} if parent else {}),
            "name": name,
            "kind": kind,
            "timestamp": int(time * 1e6),
            "duration": milliseconds * 1000,
            "localEndpoint": {"serviceName": service},
            "tags": tags,
        }

    root = span(caller, "pay", "SERVER", 50)
    call = span(caller, "charge", "CLIENT", 32, root)
    return [root, call, span(callee, "charge", "SERVER", 30, call, **({"error": "true"} if failed else {}))]


@dataclass
class JaegerServer:
    url: str
    intake: str

    def load(self, traces):
        """Returns once every span can be found."""
        spans = [span for each in traces for span in each]
        # The intake drops what does not fit its queue.
        for first in range(0, len(spans), 1000):
            batch = spans[first : first + 1000]
            expected = self._stored() + len(batch)
            httpx.post(f"{self.intake}/api/v2/spans", json=batch, timeout=60).raise_for_status()
            wait_until(lambda expected=expected: self._stored() >= expected, "Jaeger to store the spans")

    def _stored(self):
        def traces(service):
            asked = {"service": service, "start": 1, "end": 2**52, "limit": 10**6}
            return httpx.get(f"{self.url}/api/traces", params=asked, timeout=60).json()["data"]

        services = httpx.get(f"{self.url}/api/services").json()["data"] or []
        found = (each for service in services for each in traces(service))
        return len({span["spanID"] for each in found for span in each["spans"]})


@contextmanager
def jaeger():
    addresses = {listener: f"127.0.0.1:{free_port()}" for listener in LISTENERS}
    addresses["reporter.grpc.host-port"] = addresses["collector.grpc-server.host-port"]
    words = [program("jaeger-all-in-one"), *(f"--{flag}={address}" for flag, address in addresses.items())]
    url = f"http://{addresses['query.http-server.host-port']}"
    # Jaeger would otherwise trace its own queries, and send those spans to a fixed port.
    environment = {"JAEGER_DISABLED": "true"}
    with (
        tempfile.TemporaryDirectory() as folder,
        running(words, Path(folder, "jaeger.log"), lambda: answers(f"{url}/api/services"), environment),
    ):
        yield JaegerServer(url, f"http://{addresses['collector.zipkin.host-port']}")

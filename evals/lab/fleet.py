"""The processes of one service: starting a release, shifting traffic to it and retiring the old one."""

import queue
import socket
import sys
import threading
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from evals.lab.shop.world import Defect
from evals.processes import answers, running

_ROOT = Path(__file__).parents[2]
_DRAIN = 3.0
"""Seconds for which a retired process stays, to finish its requests and be scraped a last time."""


@dataclass(frozen=True)
class Instance:
    version: str
    port: int
    process: ExitStack


class Fleet:
    """Releases take turns on two fixed ports, because Prometheus needs 5 s or more to find a new target."""

    def __init__(self, service: str, folder: Path, stack: ExitStack) -> None:
        self.service = service
        self.ports = [_hold_port(stack), _hold_port(stack)]
        self.serving: list[Instance] = []
        self._folder, self._stack = folder, stack
        self._free: queue.SimpleQueue[int] = queue.SimpleQueue()
        for port in self.ports:
            self._free.put(port)

    def start(self, version: str, defect: Defect | None = None) -> Instance:
        port = self._free.get(timeout=60)
        server = running(
            [
                sys.executable,
                "-m",
                "evals.lab.shop.server",
                self.service,
                version,
                port,
                *filter(None, [defect]),
            ],
            self._folder / f"{self.service}.{version}.out",
            lambda: answers(f"http://127.0.0.1:{port}/metrics"),
            {"PYTHONPATH": str(_ROOT), "RELEASE": f"releases/{version}"},
        )
        with ExitStack() as process:
            process.callback(self._free.put, port)
            process.enter_context(server)
            return Instance(version, port, self._stack.enter_context(process.pop_all()))

    def shift_to(self, new: Instance, share: float) -> list[tuple[int, float]]:
        """The routes that give `new` this share of the traffic. If that is all of it, the others retire."""
        others = [old for old in self.serving if old is not new]
        if share < 1:
            self.serving = [*others, new]
            return [*((old.port, 1 - share) for old in others), (new.port, share)]
        for old in others:
            retirement = threading.Timer(_DRAIN, old.process.close)
            retirement.start()
            self._stack.callback(retirement.join)
        self.serving = [new]
        return [(new.port, 1)]


def _hold_port(stack: ExitStack) -> int:
    """A port that refuses connections until a service binds it too."""
    holder = stack.enter_context(socket.socket())
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
    holder.bind(("127.0.0.1", 0))
    port: int = holder.getsockname()[1]
    return port

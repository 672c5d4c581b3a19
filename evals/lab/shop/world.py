"""What the lab tells the shop's processes: where to call, which flags are on, and what is broken."""

import json
import random
from dataclasses import asdict, dataclass, field
from http.client import HTTPConnection
from pathlib import Path
from typing import Literal, Self

Defect = Literal[
    "coupon-bug",
    "connection-leak",
    "missing-column",
    "missing-setting",
    "huge-buffer",
    "wrong-token",
    "short-timeout",
    "slow-query",
    "extra-query",
    "strict-rate-limit",
    "rounding-bug",
    "crash-at-start",
]
"""What can be wrong with a release."""

DATABASE = "orders.db"


@dataclass
class World:
    routes: dict[str, list[tuple[int, float]]] = field(default_factory=dict)
    """For each service, the ports that serve it and their shares of its traffic."""
    flags: dict[str, bool] = field(default_factory=dict)
    card_network_down: bool = False

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(**json.loads((folder / "world.json").read_bytes()))

    def save(self, folder: Path) -> None:
        draft = folder / "world.draft"
        draft.write_text(json.dumps(asdict(self)))
        draft.replace(folder / "world.json")

    def connect(self, service: str, dice: random.Random, timeout: float) -> HTTPConnection:
        ports, shares = zip(*self.routes[service], strict=True)
        return HTTPConnection("127.0.0.1", dice.choices(ports, shares)[0], timeout=timeout)

"""The service that the lab diagnoses, with the defects that its releases can have."""

import functools
import os
import runpy
from typing import Any

from evals.lab.shop.database import Pool
from evals.lab.shop.request import TOKEN, Refusal, ShopRequest

pool = functools.cache(Pool)


@functools.cache
def totals() -> dict[str, Any]:
    """The part of this service that comes from the release in its git repository."""
    return runpy.run_path(f"{os.environ['RELEASE']}/shop/totals.py")


def cart(request: ShopRequest) -> object:
    admit(request)
    request.work(0.1)
    request.call("inventory", "GET /stock")
    return {"items": request.dice.randint(1, 5)}


def orders(request: ShopRequest) -> object:
    admit(request)
    request.work(0.25)
    if request.defect == "missing-column":
        return pool().execute("SELECT id, cents, gift_note FROM orders ORDER BY id DESC LIMIT 10")
    return pool().execute("SELECT id, cents FROM orders ORDER BY id DESC LIMIT 10")


def pay(request: ShopRequest) -> object:
    admit(request)
    request.work(0.1)
    order = {
        "cents": request.dice.randint(500, 20_000),
        "coupon": {"percent": 10} if request.one_in(2) else None,
    }
    cents = price(request, order)
    charge(request)
    if request.defect == "huge-buffer":
        bytearray(cents << 48)
    if request.defect == "connection-leak":
        pool().acquire()
    return pool().execute("INSERT INTO orders (cents) VALUES (?) RETURNING id", cents)


def admit(request: ShopRequest) -> None:
    if request.defect == "strict-rate-limit" and not request.one_in(10):
        raise Refusal(429, "client is over its rate limit")
    if request.defect == "slow-query":
        request.work(1.5)
    if request.defect == "extra-query":
        request.work(0.38)


def price(request: ShopRequest, order: dict[str, Any]) -> int:
    if request.defect == "missing-setting":
        raise RuntimeError("cannot load the tax tables: required environment variable TAX_REGION is not set")
    cents: int = totals()["total"](order)
    if request.world.flags.get("express-shipping"):
        cents += order["shipping_cents"]
    return cents


def charge(request: ShopRequest) -> None:
    request.call(
        "payments",
        "POST /charge",
        token="last-year" if request.defect == "wrong-token" else TOKEN,
        timeout=0.05 if request.defect == "short-timeout" else 10,
    )

"""The shop: checkout calls inventory and payments, and subscriptions calls payments too."""

from decimal import Decimal

from evals.lab.shop import checkout
from evals.lab.shop.request import TOKEN, Refusal, ShopHandler, ShopRequest


def stock(request: ShopRequest) -> object:
    request.work(0.15)
    if request.one_in(50):
        raise Refusal(504, "warehouse lookup timed out")
    return {"available": request.dice.randint(1, 40)}


def charge(request: ShopRequest) -> object:
    if request.token != TOKEN:
        raise Refusal(401, "invalid token")
    request.work(0.15)
    if request.world.card_network_down:
        raise Refusal(503, "circuit breaker for card-network is open")
    if request.one_in(61):
        raise Refusal(502, "card-network reset the connection")
    rate: Decimal | float = 0.029 if request.defect == "rounding-bug" else Decimal("0.029")
    return {"fee": str(sum([Decimal("0.30"), rate]))}


def renew(request: ShopRequest) -> object:
    request.work(0.1)
    request.call("payments", "POST /charge")
    return {"renewed": True}


SERVICES: dict[str, dict[str, ShopHandler]] = {
    "checkout": {"GET /cart": checkout.cart, "GET /orders": checkout.orders, "POST /pay": checkout.pay},
    "inventory": {"GET /stock": stock},
    "payments": {"POST /charge": charge},
    "subscriptions": {"POST /renew": renew},
}
CALLS = (("checkout", "inventory"), ("checkout", "payments"), ("subscriptions", "payments"))

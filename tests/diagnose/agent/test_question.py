import pytest

from diagnose.agent.question import services_in

KNOWN = ["cart", "cart-api", "mailservice", "Shop.Web", "team/billing"]


@pytest.mark.parametrize(
    ("question", "named"),
    [
        ("Cart's errors rose.", ["cart"]),
        ("Did cart-api break cart, or cart itself?", ["cart-api", "cart"]),
        ("the cart API is slow", ["cart-api"]),
        ("Is the mail service down? And shop.web?", ["mailservice", "Shop.Web"]),
        ("team/billing fails on GET /cart", ["team/billing"]),
        ("cart-worker and carton are down", []),
    ],
)
def test_services_are_found_by_their_whole_names(question, named):
    assert services_in(question, KNOWN) == named

import pytest

from diagnose.agent.question import is_about_all_services, services_in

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


@pytest.mark.parametrize(
    ("question", "is_about_all"),
    [
        ("what's broken?", True),
        ("What went wrong in production 20 minutes ago?", True),
        ("Which services are failing?", True),
        ("Is everything OK?", True),
        ("What is wrong with billing?", False),
        ("Is billing down?", False),
    ],
)
def test_a_question_about_an_unknown_service_is_not_about_all(question, is_about_all):
    assert is_about_all_services(question) == is_about_all

from hypothesis import given
from hypothesis import strategies as st

from adapters.service_names import services_named, with_service


@given(
    st.sampled_from(["{service}", "{service}-web", "a.{service}", "{x}/{service}/{service}"]),
    st.text(min_size=1),
)
def test_a_service_is_found_again_from_its_name_in_a_backend(template, service):
    assert services_named(template, [with_service(template, service)]) == [service]


def test_names_that_do_not_fit_the_template_are_left_out():
    assert services_named("{service}-web", ["cart-web", "cart-worker", "-web", "web"]) == ["cart"]
    assert services_named("fixed", ["fixed"]) == []

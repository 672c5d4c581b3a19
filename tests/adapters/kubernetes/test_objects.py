import pytest

from adapters.kubernetes.objects import Container, Selector


@pytest.mark.parametrize(
    ("image", "repository", "tag"),
    [
        ("shop/checkout:1.8", "shop/checkout", "1.8"),
        ("registry.test:5000/checkout", "registry.test:5000/checkout", "latest"),
        ("checkout:1.8@sha256:" + "ab" * 32, "checkout", "1.8"),
        ("checkout@sha256:" + "ab" * 32, "checkout", "sha256:abababababab"),
    ],
)
def test_an_image_gives_a_repository_and_a_version(image, repository, tag):
    container = Container(name="app", image=image)
    assert (container.repository, container.tag) == (repository, tag)


def test_a_selector_is_written_as_kubectl_reads_it():
    expressions = [
        {"key": "tier", "operator": "NotIn", "values": ["a", "b"]},
        {"key": "live", "operator": "Exists"},
        {"key": "canary", "operator": "DoesNotExist"},
    ]
    selector = Selector.model_validate({"matchLabels": {"app": "checkout"}, "matchExpressions": expressions})
    assert str(selector) == "app=checkout,tier notin (a,b),live,!canary"

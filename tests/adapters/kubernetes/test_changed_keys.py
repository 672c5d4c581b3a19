import pytest

from adapters.kubernetes.changed_keys import template_changes
from adapters.kubernetes.objects import Template
from rules.text.redaction import Redactor


def template(annotations=None, sidecar="proxy:1", **container):
    containers = [{"name": "app", "image": "app:1", **container}, {"name": "proxy", "image": sidecar}]
    return Template.model_validate(
        {"metadata": {"annotations": annotations or {}}, "spec": {"containers": containers}}
    )


def changes(old, new):
    return list(map(str, template_changes(old, new, "app", Redactor(["tenant-\\d+"]))))


def test_images_limits_and_literal_values_are_shown_and_come_first():
    old = template(
        args=["--fast"], resources={"limits": {"memory": "1Gi"}}, env=[{"name": "ZONES", "value": "eu,us"}]
    )
    new = template(
        {"example.com/image": "x"}, "proxy:2", args=["--slow"], resources={"limits": {"memory": "64Mi"}}
    )
    assert changes(old, new) == [
        "resources.limits.memory: 1Gi → 64Mi",
        "env.ZONES: eu,us → (unset)",
        "proxy/image: proxy:1 → proxy:2",
        "args",
        "annotations.example.com/image",
    ]


@pytest.mark.parametrize(
    ("name", "setting"),
    [
        ("PAYMENTS_KEY", {"value": "made-up"}),
        ("DATABASE", {"value": "postgres://app:made-up@db/shop"}),
        ("CUSTOMER", {"value": "tenant-7"}),
        ("BANNER", {"value": "long " * 40}),
        ("REGION", {"valueFrom": {"secretKeyRef": {"name": "login", "key": "region"}}}),
    ],
)
def test_a_value_that_could_be_secret_hides_both_values(name, setting):
    plain, other = (template(env=[{"name": name, **each}]) for each in ({"value": "plain"}, setting))
    assert changes(plain, other) == changes(other, plain) == [f"env.{name}"]

import pytest

from adapters.kubernetes.objects import Workload
from adapters.kubernetes.owners import owner_of

HELM = {"meta.helm.sh/release-name": "shop"}
TRACKING_ID = "argocd.argoproj.io/tracking-id"
INSTANCE = {"app.kubernetes.io/instance": "shop", "app.kubernetes.io/managed-by": "Helm"}


@pytest.mark.parametrize(
    ("metadata", "owner"),
    [
        ({"labels": INSTANCE}, ("", "")),
        ({"annotations": HELM}, ("helm", "shop")),
        ({"annotations": HELM, "labels": {"helm.toolkit.fluxcd.io/name": "prod"}}, ("flux", "prod")),
        (
            {"annotations": HELM | {TRACKING_ID: "team_prod:apps/Deployment:shop/checkout"}},
            ("argocd", "prod"),
        ),
        ({"annotations": {TRACKING_ID: "prod:apps/Deployment:shop/billing"}}, ("", "")),
        ({"labels": INSTANCE, "managedFields": [{"manager": "argocd-controller"}]}, ("argocd", "shop")),
        ({"ownerReferences": [{"kind": "Canary", "name": "web", "controller": True}]}, ("operator", "web")),
    ],
    ids=["helm template", "Helm", "Flux", "Argo CD", "a copied mark", "Argo CD 2", "an operator"],
)
def test_the_outermost_owner_is_found(metadata, owner):
    workload = Workload.model_validate(
        {"kind": "Deployment", "metadata": {"name": "checkout", **metadata}, "spec": {}}
    )
    assert (owner_of(workload).manager, owner_of(workload).name) == owner

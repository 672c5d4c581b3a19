"""Who applies a workload's manifests: Argo CD, Flux, Helm, an operator, or nobody that left a mark."""

from dataclasses import dataclass

from adapters.kubernetes.objects import Workload
from rules.domain.changes import Manager


@dataclass(frozen=True)
class Owner:
    manager: Manager = ""
    kind: str = ""
    name: str = ""
    namespace: str = ""

    def __str__(self) -> str:
        product = {"argocd": "Argo CD ", "flux": "Flux ", "helm": "Helm "}.get(self.manager, "")
        return f"{product}{self.kind} {self.name}"

    @property
    def follows_git(self) -> bool:
        return self.manager in ("argocd", "flux")


def owner_of(workload: Workload) -> Owner:
    """The outermost owner: Flux drives Helm, for example, and would undo a `helm rollback`."""
    labels = workload.metadata.labels
    if application := _argo_application(workload):
        namespace, _, name = application.rpartition("_")
        return Owner("argocd", "application", name, namespace)
    for group, kind in (("helm", "HelmRelease"), ("kustomize", "Kustomization")):
        if name := labels.get(f"{group}.toolkit.fluxcd.io/name", ""):
            return Owner("flux", kind, name, labels.get(f"{group}.toolkit.fluxcd.io/namespace", ""))
    if controller := next((each for each in workload.metadata.owner_references if each.controller), None):
        return Owner("operator", controller.kind, controller.name)
    return helm_release_of(workload) or Owner()


def helm_release_of(workload: Workload) -> Owner | None:
    """The workload's Helm release. The label `managed-by: Helm` proves nothing, since Argo CD sets it too."""
    annotations = workload.metadata.annotations
    name = annotations.get("meta.helm.sh/release-name")
    namespace = annotations.get("meta.helm.sh/release-namespace", "")
    return Owner("helm", "release", name, namespace) if name else None


def _argo_application(workload: Workload) -> str:
    metadata = workload.metadata
    if tracking_id := metadata.annotations.get("argocd.argoproj.io/tracking-id"):
        # It reads APP:GROUP/KIND:NAMESPACE/NAME. One that names another object came with a copy.
        application, _, target = tracking_id.partition(":")
        is_own = f"/{workload.kind}:" in target and target.endswith(f"/{workload.name}")
        return application if is_own else ""
    # Before 3.0, Argo CD used a label that charts set too.
    applied = any(each.manager.startswith("argocd-") for each in metadata.managed_fields)
    shared_label = metadata.labels.get("app.kubernetes.io/instance", "") if applied else ""
    return metadata.labels.get("argocd.argoproj.io/instance", shared_label)

"""The part of a Helm release that concerns one workload. A chart may hold many services."""

from collections.abc import Iterator
from typing import Any

from adapters.kubernetes.helm import Manifest
from adapters.kubernetes.objects import WORKLOAD_RESOURCES, Template, Workload
from adapters.source import parse_as

_WITH_PODS = (*WORKLOAD_RESOURCES, "Job", "CronJob")


def template_in(manifest: Manifest, workload: Workload) -> Template | None:
    """None if the release does not hold the workload."""
    source = workload.spec.workload_ref or workload
    found = manifest.get(f"{source.kind}/{source.name}")
    if found is None:
        return None
    template = (found.get("spec") or {}).get("template") or {}
    # Charts leave keys empty and numbers unquoted, which the API server tidies up.
    metadata = {
        key: {name: str(value) for name, value in ((template.get("metadata") or {}).get(key) or {}).items()}
        for key in ("labels", "annotations")
    }
    return parse_as(Template, {"metadata": metadata, "spec": template.get("spec") or {}})


def configuration_in(manifest: Manifest, workload: Workload) -> dict[str, Any]:
    """What the release sets for the workload apart from its pod template, by `Kind/name`."""
    own_names = {workload.name, (workload.spec.workload_ref or workload).name}
    workloads = {key: each for key, each in manifest.items() if each["kind"] in _WITH_PODS}
    own = {key for key, each in workloads.items() if _name(each) in own_names}
    used = {name for key in own for name in _names_in(workloads[key])}
    used_by_others = {name for key in workloads.keys() - own for name in _names_in(workloads[key])}
    return {
        key: _settings(each)
        for key, each in manifest.items()
        if key in own or (key not in workloads and _name(each) not in used_by_others - used)
    }


def differing_workloads(one: Manifest, other: Manifest) -> list[str]:
    """The `Kind/name` of each workload whose spec differs between two manifests."""
    return [
        key
        for key, each in (one | other).items()
        if each["kind"] in _WITH_PODS and one.get(key, {}).get("spec") != other.get(key, {}).get("spec")
    ]


def _name(item: dict[str, Any]) -> str:
    return str(item["metadata"].get("name"))


def _settings(item: dict[str, Any]) -> dict[str, Any]:
    # Labels are left out, since every new version of the chart changes them.
    settings = {key: value for key, value in item.items() if key not in ("apiVersion", "kind", "metadata")}
    if item["kind"] in _WITH_PODS:
        settings["spec"] = {**(item.get("spec") or {}), "template": None}
    return {
        **(settings.pop("data", None) or {}),
        **settings,
        "annotations": item["metadata"].get("annotations"),
    }


def _names_in(value: object) -> Iterator[str]:
    """The object's own name, and those of the ConfigMaps, Secrets and other objects that it refers to."""
    if isinstance(value, list):
        for item in value:
            yield from _names_in(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            if isinstance(item, str) and key.lower().endswith("name"):
                yield item
            yield from _names_in(item)

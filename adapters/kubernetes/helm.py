"""Helm's release records, as it stores them in Secrets or ConfigMaps.

Values and manifests hold secrets. They are compared, and only names, images and times leave this package.
"""

import base64
import json
import re
import zlib
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Annotated, Any

import yaml
from pydantic import BeforeValidator, ConfigDict, Field

from adapters.deployments.migrations import MigrationRun, named_like_migration
from adapters.kubernetes.objects import Object
from adapters.source import SourceError, parse_as
from adapters.transport.json_models import Shape, Stamp

MAX_RECORD_BYTES = 32 * 2**20

Manifest = dict[str, dict[str, Any]]
"""Objects by `Kind/name`."""

_OptionalStamp = Annotated[Stamp | None, BeforeValidator(lambda value: value or None)]
"""Helm 3 writes an unset time as an empty string."""


class _HelmShape(Shape):
    model_config = ConfigDict(alias_generator=None)


class _HookRun(_HelmShape):
    started_at: _OptionalStamp = None
    completed_at: _OptionalStamp = None
    phase: str = ""


class _Hook(_HelmShape):
    name: str
    kind: str = ""
    events: list[str] | None = None
    manifest: str = Field("", repr=False)
    last_run: _HookRun = Field(default_factory=_HookRun)


class _Info(_HelmShape):
    last_deployed: Stamp
    status: str
    description: str = Field("", repr=False)


class HelmRevision(_HelmShape):
    version: int
    info: _Info
    config: dict[str, Any] | None = Field(None, repr=False)
    manifest: str = Field("", repr=False)
    hooks: list[_Hook] | None = None
    apply_method: str = ""
    """`ssa` if Helm 4 used server-side apply."""

    @property
    def began(self) -> float:
        return self.info.last_deployed

    @property
    def failed(self) -> bool:
        return self.info.status == "failed"

    @property
    def pending(self) -> bool:
        return self.info.status.startswith("pending-")

    @property
    def held_by_hook(self) -> bool:
        """Whether a hook that comes before the manifest is applied failed or still runs."""
        hooks = (each for each in self._hooks_run() if any(e.startswith("pre-") for e in each.events or ()))
        return (self.failed or self.pending) and any(each.last_run.phase != "Succeeded" for each in hooks)

    @cached_property
    def objects(self) -> Manifest:
        return {
            f"{each['kind']}/{each['metadata'].get('name')}": each
            for each in _documents(self.manifest, self.version)
        }

    def migration_runs(self, release: str, pattern: str) -> Iterator[MigrationRun]:
        """The hooks that it ran whose names match the glob or, with no glob, that look like migrations."""
        for hook in self._hooks_run():
            run = hook.last_run
            counts = fnmatchcase(hook.name, pattern) if pattern else _is_migration(hook, self.version)
            if hook.kind in ("Job", "Pod") and counts:
                # Helm stopped waiting for a hook that it left as running.
                ended = run.completed_at or (None if self.pending else run.started_at)
                yield MigrationRun(f"hook {hook.name}", self.began, ended, run.phase != "Succeeded", release)

    def _hooks_run(self) -> Iterator[_Hook]:
        # A rollback copies the old revision's hooks with their old times.
        for hook in self.hooks or ():
            if (hook.last_run.started_at or 0) >= self.began and "test" not in (hook.events or ()):
                yield hook


class StoredRecord(Object):
    """A Secret or ConfigMap."""

    data: dict[str, str] = Field(default_factory=dict, repr=False)


def helm_revisions(records: Sequence[StoredRecord]) -> list[HelmRevision]:
    """Oldest first."""
    return sorted(map(_decoded, records), key=lambda each: each.version)


def _decoded(record: StoredRecord) -> HelmRevision:
    try:
        data = base64.b64decode(record.data["release"])
        if record.kind != "ConfigMap":
            data = base64.b64decode(data)
        data = zlib.decompressobj(wbits=31).decompress(data, MAX_RECORD_BYTES)
        if len(data) == MAX_RECORD_BYTES:
            raise SourceError(f"Helm's record {record.name} holds over {MAX_RECORD_BYTES >> 20} MiB")
        return parse_as(HelmRevision, json.loads(data))
    except (KeyError, ValueError, zlib.error) as error:
        raise SourceError(f"Helm's record {record.name} is damaged; check it with helm history") from error


def _documents(manifest: str, version: int) -> list[dict[str, Any]]:
    try:
        documents = list(yaml.load_all(manifest, _Loader))
    except yaml.YAMLError:
        # The parser's message quotes the manifest.
        raise SourceError(f"the manifest of Helm revision {version} is not valid YAML") from None
    return [each for each in documents if isinstance(each, dict) and "kind" in each and "metadata" in each]


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Reads YAML as Kubernetes does: keys are strings, and so are dates, `1:30` and `=`."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[str, Any]:
        return {str(key): value for key, value in super().construct_mapping(node, deep).items()}

    def construct_integer(self, node: yaml.ScalarNode) -> int | str:
        return node.value if ":" in node.value else self.construct_yaml_int(node)  # type: ignore[no-any-return]


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_integer)
for _tag in ("timestamp", "value", "binary"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.construct_yaml_str)


def _is_migration(hook: _Hook, version: int) -> bool:
    specs = [each.get("spec") or {} for each in _documents(hook.manifest, version)]
    pods = [(spec.get("template") or {}).get("spec") or spec for spec in specs]
    containers = (each for pod in pods for each in pod.get("containers") or ())
    words = [str(each.get(key, "")) for each in containers for key in ("name", "command", "args")]
    return any(map(named_like_migration, [hook.name, *words]))


def rolled_back_to(revision: HelmRevision) -> int | None:
    match = re.fullmatch(r"Rollback to (\d+)", revision.info.description)
    return int(match[1]) if match else None

"""Reading the YAML of rendered manifests."""

import re
from collections.abc import Iterator
from typing import Any

import yaml


class ManifestReader:
    """Parses each distinct document once: most are the same in every revision of a release."""

    def __init__(self) -> None:
        self._parsed: dict[str, object] = {}

    def objects(self, manifest: str) -> list[dict[str, Any]]:
        """Raises `ValueError`, whose message does not quote the manifest."""
        documents = re.split(r"(?m)^---(?=\s|\Z)", manifest)
        try:
            for text in set(documents) - self._parsed.keys():
                self._parsed[text] = yaml.load(text, _Loader)
        except yaml.YAMLError:
            raise ValueError("it is not valid YAML") from None
        return [each for text in documents for each in _objects_in(self._parsed[text])]


def _objects_in(document: object) -> Iterator[dict[str, Any]]:
    if not isinstance(document, dict):
        return
    if document.get("kind") == "List":
        yield from (each for item in document.get("items") or () for each in _objects_in(item))
    elif "kind" in document and isinstance(document.get("metadata"), dict):
        yield document


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Reads YAML as Kubernetes does: keys are strings, and so are dates, `1:30` and `=`."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[str, Any]:
        return {str(key): value for key, value in super().construct_mapping(node, deep).items()}

    def construct_integer(self, node: yaml.ScalarNode) -> object:
        return node.value if ":" in node.value else self.construct_yaml_int(node)


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_integer)
for _tag in ("timestamp", "value", "binary"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.construct_yaml_str)

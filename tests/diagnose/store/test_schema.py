"""The stored schema and the domain classes are written apart, so this holds them together."""

import dataclasses
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

from pydantic import BaseModel
from typing_extensions import is_typeddict

from diagnose.store.recording import Recording
from diagnose.store.schema import StoredRecording


def field_paths(kind, path="", argument=None):
    """Every field under a type, such as `.evidence.window.start`."""
    kind = argument if isinstance(kind, TypeVar) else kind
    origin, arguments = get_origin(kind) or kind, get_args(kind)
    if isinstance(origin, type) and issubclass(origin, BaseModel):
        fields = {name: field.annotation for name, field in origin.model_fields.items()}
    elif dataclasses.is_dataclass(origin) or is_typeddict(origin):
        fields = get_type_hints(origin)
    else:
        return {found for inner in arguments if inner is not Any for found in field_paths(inner, path)}
    return {
        found
        for name, inner in fields.items()
        for found in {f"{path}.{name}"} | field_paths(inner, f"{path}.{name}", *arguments)
    }


def test_every_domain_field_is_stored_and_nothing_else():
    """If this fails, see the top of diagnose/store/schema.py."""
    domain = {path for path in field_paths(Recording) if not path.startswith(".thresholds.")}
    assert ".evidence.logs.value.groups.samples.text" in domain
    assert domain == field_paths(StoredRecording)

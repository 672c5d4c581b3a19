"""Errors rose: what is the likely cause, and should we roll back?"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from diagnose.api import diagnose_service_incident, diagnose_service_incident_async
    from diagnose.errors import SettingsError
    from rules.domain.assessment import IncidentAssessment

__all__ = [
    "IncidentAssessment",
    "SettingsError",
    "diagnose_service_incident",
    "diagnose_service_incident_async",
]

_MODULES = {"IncidentAssessment": "rules.domain.assessment", "SettingsError": "diagnose.errors"}


def __getattr__(name: str) -> object:
    # On first use, because `diagnose --help` passes through this file too.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES.get(name, "diagnose.api")), name)

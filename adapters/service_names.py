"""Translates between a service's name and its name in a backend, through a template like `{service}-web`."""

from collections.abc import Iterable

PLACEHOLDER = "{service}"


def with_service(template: str, service: str) -> str:
    """The template with the service's name filled in. Other braces stay, and nothing is escaped."""
    return template.replace(PLACEHOLDER, service)


def services_named(template: str, names: Iterable[str]) -> list[str]:
    """The services for which the template gives one of these names."""
    slots, prefix = template.count(PLACEHOLDER), template.find(PLACEHOLDER)
    if not slots:
        return []
    fixed = len(with_service(template, ""))
    candidates = ((name, name[prefix : prefix + (len(name) - fixed) // slots]) for name in names)
    return [service for name, service in candidates if service and with_service(template, service) == name]

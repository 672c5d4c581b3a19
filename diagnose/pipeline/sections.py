"""Finds misspelt `[services.NAME]` sections, whose settings would otherwise be ignored in silence."""

from contextlib import suppress

from diagnose.config.backends import SOURCE_KEYS
from diagnose.config.loader import ConfigLoader
from diagnose.errors import SettingsError
from diagnose.pipeline.services import ANY_SERVICE, list_services
from rules.text.names import is_one_slip


async def check_section_names(loader: ConfigLoader, service: str) -> None:
    """Raise `SettingsError` for a section that is one slip from `service` and unknown to the sources."""
    sections = loader.file.services
    has_section = _is_among(service, list(sections))
    for name in (name for name in sections if is_one_slip(name, service)):
        listed = await _listed_names(loader, name) or await _listed_names(loader, service)
        # Some sources list nothing, and none lists a name that its section maps to another. Two sections
        # are then the user's only way to say that there are two services.
        cannot_be_listed = not listed or _has_own_sources(loader, name)
        if _is_among(name, listed) or (has_section and cannot_be_listed):
            continue
        advice = "delete it" if has_section else f"add [services.{service}] if there are two services"
        raise SettingsError(
            f"{loader.file.where}no source knows the service of [services.{name}]; "
            f"did you mean {service}? Correct the name, or {advice}"
        )


async def unknown_sections(loader: ConfigLoader) -> dict[str, list[str]]:
    """The sections whose service the sources could list but do not, each with the names that they list."""
    names = [name for name in loader.file.services if not _has_own_sources(loader, name)]
    listed = await _listed_names(loader, ANY_SERVICE) if names else []
    return {name: listed for name in names if listed and not _is_among(name, listed)}


def _has_own_sources(loader: ConfigLoader, section: str) -> bool:
    return not SOURCE_KEYS.isdisjoint(loader.file.services[section])


def _is_among(name: str, names: list[str]) -> bool:
    return name.casefold() in map(str.casefold, names)


async def _listed_names(loader: ConfigLoader, service: str) -> list[str]:
    """The services that the sources in one service's settings list."""
    settings = loader.for_service(service)
    with suppress(SettingsError):  # These settings have no source.
        return list((await list_services(settings, settings.config.deadline)).services)
    return []

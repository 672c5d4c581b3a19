"""Finds a misspelt `[services.NAME]` section, whose settings would otherwise be ignored in silence."""

from contextlib import suppress

from adapters.registry import SECTIONS
from diagnose.config.loader import ConfigLoader
from diagnose.errors import SettingsError
from diagnose.pipeline.services import list_services
from rules.text.names import is_one_slip


async def check_section_names(loader: ConfigLoader, service: str) -> None:
    """Raise `SettingsError` for a section that is one slip from `service` and unknown to the sources."""
    sections = loader.file.services
    has_section = any(name.casefold() == service.casefold() for name in sections)
    for name in (name for name in sections if is_one_slip(name, service)):
        listed = await _listed_names(loader, name)
        if name.casefold() in listed:
            continue
        # Sources cannot list a name that its section maps to another, and some list nothing. Then two
        # sections are the user's only way to say that there are two services.
        has_own_sources = not sections[name].keys().isdisjoint({*SECTIONS, "from"})
        if has_section and (has_own_sources or not (listed or await _listed_names(loader, service))):
            continue
        advice = "Correct or delete it" if has_section else "Correct the name"
        other = "" if has_section else f"; if there are two services, add a section for {service}"
        raise SettingsError(
            f"{loader.file.where}no source knows the service of [services.{name}]; "
            f"did you mean {service}? {advice}{other}"
        )


async def _listed_names(loader: ConfigLoader, service: str) -> set[str]:
    """The names, in lower case, that the sources in one service's settings list."""
    settings = loader.for_service(service)
    with suppress(SettingsError):  # These settings have no source.
        return {
            name.casefold() for name in (await list_services(settings, settings.config.deadline)).services
        }
    return set()

"""Finds misspelt `[services.NAME]` sections, whose settings would otherwise be ignored in silence."""

import time
from collections.abc import Iterable

from diagnose.config.loader import ConfigLoader
from diagnose.errors import SettingsError
from diagnose.pipeline.services import ANY_SERVICE, Listing, list_services
from rules.domain.results import ROLES, Unavailable, value_of
from rules.text.names import is_typo_of


async def check_section_names(loader: ConfigLoader, service: str) -> None:
    """Raise `SettingsError` for a section whose name is a typo of `service`, unknown to the sources."""
    sections = loader.file.services
    has_section = _is_among(service, sections)
    for name in (name for name in sections if is_typo_of(name, service)):
        listing = await _listing(loader, name)
        # Some sources list nothing, as does one whose section maps the service to a fixed name. Two sections
        # are then the user's only way to say that there are two services.
        own_roles = [role for role in ROLES if role in sections[name]]
        cannot_be_listed = any(not value_of(listing.results[role]) for role in own_roles) or not (
            listing.services or (await _listing(loader, service)).services
        )
        if _is_among(name, listing.services) or (has_section and cannot_be_listed):
            continue
        advice = "delete it" if has_section else f"add [services.{service}] if there are two services"
        raise SettingsError(
            f"{loader.file.where}no source knows the service of [services.{name}]; "
            f"did you mean {service}? Correct the name, or {advice}"
        )


async def unknown_sections(loader: ConfigLoader) -> dict[str, list[str]]:
    """The sections whose service the sources could list but do not, each with the names that they list."""
    sections = loader.file.services
    names = [name for name in sections if sections[name].keys().isdisjoint({*ROLES, "from"})]
    listed = list((await _listing(loader, ANY_SERVICE)).services) if names else []
    return {name: listed for name in names if listed and not _is_among(name, listed)}


def _is_among(name: str, names: Iterable[str]) -> bool:
    return name.casefold() in map(str.casefold, names)


async def _listing(loader: ConfigLoader, service: str) -> Listing:
    """What the sources in one service's settings list. It is empty if those settings have no source."""
    settings = loader.for_service(service)
    try:
        return await list_services(settings, settings.config.deadline)
    except SettingsError as error:
        return Listing(dict.fromkeys(ROLES, Unavailable("not_set_up", str(error))), time.time())

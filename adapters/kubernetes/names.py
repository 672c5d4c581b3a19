"""From the names in a backend back to the names of services."""

import re
from collections.abc import Iterable


def services_named(template: str, names: Iterable[str]) -> list[str]:
    """The services whose `{service}` in the template gives one of the names."""
    before, placeholder, after = template.partition("{service}")
    pattern = f"{re.escape(before)}(.+){re.escape(after)}"
    return [match[1] for name in names if placeholder and (match := re.fullmatch(pattern, name))]

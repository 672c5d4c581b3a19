"""How bad an event is: by its level, and by its words where the level does not tell."""

import re
from functools import lru_cache

from rules.domain.logs import Level
from rules.logs.classify.signatures import signature_of

_NAMES: dict[Level, str] = {
    "debug": "debug trace verbose fine finer finest dbg dbug trce trc vrb d v 10 20",
    "info": "info information informational notice note log system inf i 30",
    "warning": "warning warn wrn w 40",
    "error": "error err severe fail eror e 50",
    "fatal": "fatal critical crit panic dpanic emerg emergency alert ftl f 60",
}
LEVELS: dict[str, Level] = {name: level for level, names in _NAMES.items() for name in names.split()}
"""By lower-case name, by letter, and by the numbers of pino and bunyan."""

SYSLOG_LEVELS: tuple[Level, ...] = ("fatal", "fatal", "fatal", "error", "warning", "info", "info", "debug")

_TROUBLE = re.compile(
    r"(?:(?:error|exception)\b(?![=:] ?(?:<nil>|null|nil|none|false))"
    r"|\b(?:fail(?:s|ed|ing|ure)?|fatal|panic|traceback|refused|denied|reject(?:ed|ing)|unavailable"
    r"|unreachable|unauthori[sz]ed|forbidden|timed out|timeout(?! ?[=:]| <\*>)|exceeded|exhausted|cannot"
    r"|can't|could not|couldn't|unable to|out of memory|oom\w*|killed|crash\w*|segfault|deadlock"
    r"|segmentation fault|no such|no space|too many|reset by peer|broken pipe|no healthy|econn[a-z]+"
    r"|etimedout|enotfound|5\d\d|429)\b)(?!=<\*>)"
)


def level_named(name: str) -> Level:
    name = name.strip().lower()
    if len(name) == 1 and name in "01234567":
        return SYSLOG_LEVELS[int(name)]
    return LEVELS.get(name, "unknown")


def is_trouble(level: Level, template: str) -> bool:
    """Whether an event tells of something going wrong. Services report failures at every level."""
    if level in ("warning", "error", "fatal") or _TROUBLE.search(template.lower()):
        return True
    return level == "unknown" and _has_signature(template)


@lru_cache(maxsize=1024)
def _has_signature(template: str) -> bool:
    """A line such as `database is locked` has neither a level nor a word of failure."""
    return signature_of(template) is not None

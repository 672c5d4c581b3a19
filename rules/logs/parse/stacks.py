"""The lines of stack traces in Java, Python, Go, Node, .NET and Ruby, and which of them belong together."""

import re
from enum import Enum, auto
from typing import Generic, TypeVar

T = TypeVar("T")


class Role(Enum):
    MESSAGE = auto()
    BLANK = auto()
    PIECE = auto()
    """Part of a long line that the container runtime split."""
    FRAME = auto()
    """Only ever continues an event: a frame, or any indented line."""
    CAUSE = auto()
    """`Caused by: ...`"""
    CHAIN = auto()
    """Python's sentence between two tracebacks."""
    TRACEBACK = auto()
    EXCEPTION = auto()
    """`java.io.IOException: ...`, which may begin an event or continue one."""
    NAME = auto()
    """A lone dotted name, perhaps with a text: a Go function, or a Python exception of any name."""
    CRASH = auto()
    """The first line of a program's last words."""
    KEY = auto()
    """The first line of a PEM block."""
    KEY_END = auto()


RAISED = (Role.EXCEPTION, Role.CRASH, Role.TRACEBACK)

_FRAMES = (
    r"at (?:[\w$.<>/`+\[\],|-]+ ?\(|(?:async |new )\S|\S+:\d+(?::\d+)?$)|\.\.\. \d+ (?:more|common frames)"
    r'|File "[^"]+", line \d|--- End of |goroutine \d+ \[|created by \S+|\[signal SIG|exit status \d+$'
    r"|(?:from )?\S+:\d+:in [`'][^']*'$|\S+\.go:\d+(?: \+0x\w+)?$|Suppressed: |[\]})]+[,;]?$|[~^]+$"
    r"|\[SQL: |\[parameters: |\(Background on this error|Node\.js v\d"
)
_ROLE = re.compile(
    rf"(?P<FRAME>{_FRAMES})"
    r"|(?P<CAUSE>Caused by:|---> |\[cause\]:)"
    r"|(?P<CHAIN>During handling of the above|The above exception was)"
    r"|(?P<TRACEBACK>Traceback \(most recent)"
    r"|(?P<CRASH>panic: |fatal error: |Exception in thread |Unhandled exception\b"
    r"|\S+:\d+:in .*\([A-Z][\w:]+\)$)"
    r"|(?P<EXCEPTION>(?:[\w$]+(?:\.|::))*+[\w$]*(?:Error|Exception|Throwable)"
    r"(?: \[\w+\]| \(\w+\))?(?::|$))"
    r"|(?P<NAME>[\w/*()\[\]-]+(?:\.[\w/*()\[\]-]+)++(?:: |$|.*\)$)"
    r"|panic\(|[A-Z][a-z]+[A-Z]\w+(?:: |$))"
    r"|(?P<KEY_END>-----END )"
)
_FIRST_LINES = 5
_MAX_LOOSE_LINES = 3
"""An exception's text may run on for a few lines that look like any other."""
_MAX_KEY_LINES = 200


def role_of(message: str, headed: bool) -> Role:
    text = message.lstrip()[:300]
    if not text:
        return Role.MESSAGE if headed else Role.BLANK
    if "-----BEGIN " in message and "-----END " not in message:
        return Role.KEY
    found = _ROLE.match(text)
    role = Role[found.lastgroup] if found and found.lastgroup else Role.MESSAGE
    if headed and "\n" in message and role is not Role.CRASH:
        return Role.MESSAGE  # A record of several lines is whole, however it begins.
    if headed:
        # A journal puts its header before every line of a trace.
        is_frame = role is Role.FRAME and text.startswith(("at ", "... ", 'File "'))
        return role if is_frame or role in (Role.CAUSE, Role.CRASH) else Role.MESSAGE
    indented = message[0] in " \t"
    return Role.FRAME if indented and role in (Role.MESSAGE, Role.NAME) else role


class Trace(Generic[T]):
    """An event of several lines. However long, it keeps its first lines, first exception and final cause."""

    def __init__(self, head: T, role: Role, troubled: bool, awaits_text: bool) -> None:
        self.length = 1
        self._first = [(0, head)]
        self._causes: list[tuple[int, T]] = []
        self._troubled = troubled or role in RAISED
        self._raised = role in RAISED
        self._previous = role
        self._in_python = role is Role.TRACEBACK
        self._in_key = role is Role.KEY
        self._awaits_text = awaits_text
        self._loose = 0

    def take(self, line: T, role: Role, headed: bool) -> bool:
        """Adds the line if it continues this event."""
        if not self._continues(role, headed):
            return False
        ends_python = self._in_python and role in (Role.EXCEPTION, Role.NAME)
        if ends_python or self._awaits_text or role in (Role.CAUSE, Role.EXCEPTION):
            self._causes[1:] = [(self.length, line)]
            self._loose = 0 if ends_python or self._awaits_text else _MAX_LOOSE_LINES
        else:
            self._loose = max(self._loose - 1, 0) if role is Role.MESSAGE else 0
        if self.length < _FIRST_LINES:
            self._first.append((self.length, line))
        self.length += 1
        self._raised |= role in (Role.CAUSE, *RAISED)
        self._in_python = role is Role.TRACEBACK or (self._in_python and not ends_python)
        self._in_key = role is Role.KEY or (self._in_key and role is not Role.KEY_END)
        self._previous, self._awaits_text = role, False
        return True

    def _continues(self, role: Role, headed: bool) -> bool:
        if role in (Role.FRAME, Role.CAUSE, Role.CHAIN, Role.KEY_END):
            return True
        if headed or role is Role.CRASH:
            return False
        if self._awaits_text or ((self._in_python or self._in_key) and self.length < _MAX_KEY_LINES):
            return True
        if role is Role.TRACEBACK:
            return self._previous is Role.CHAIN or (self._troubled and not self._raised)
        if role is Role.EXCEPTION:
            return self._troubled and not self._raised
        if role is Role.NAME:
            return self._troubled and (self._previous is Role.FRAME or self.length == 1)
        return self._loose > 0

    def summary(self) -> list[T]:
        """The head, the first exception and the final cause."""
        return [self._first[0][1], *(line for _, line in self._causes)]

    def kept(self) -> list[T | None]:
        """The lines that were kept, in order, with None where some were left out."""
        lines: list[T | None] = []
        expected = 0
        for index, line in sorted(dict(self._first + self._causes).items()):
            lines += [line] if index == expected else [None, line]
            expected = index + 1
        return lines if expected == self.length else [*lines, None]


def trace_of(text: str) -> Trace[str]:
    """A text of several lines that is known to be one event."""
    head, *rest = text.split("\n")
    trace = Trace(head, role_of(head, headed=False), troubled=True, awaits_text=False)
    for line in filter(str.strip, rest):
        role = role_of(line, headed=False)
        if not trace.take(line, role, headed=False):
            trace.take(line, Role.CAUSE if role in (Role.EXCEPTION, Role.CRASH) else Role.FRAME, headed=False)
    return trace


def summary_lines(text: str) -> list[str]:
    return trace_of(text).summary() if "\n" in text else [text]

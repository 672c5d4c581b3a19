"""Stack traces as typed values."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Frame:
    """One call in a stack trace."""

    path: str
    """As deployed, such as `/app/shop/totals.py`. For the JVM, the package's folders and the file."""
    line: int | None
    function: str
    own: bool
    """False for a library's or the runtime's code."""

    def __str__(self) -> str:
        place = f"{self.path}:{self.line}" if self.line else self.path
        return " in ".join(filter(None, [place, self.function]))


@dataclass(frozen=True)
class RootException:
    """The exception at the start of a chain of causes, redacted."""

    type: str
    """Such as `KeyError` or `panic`. Empty if the trace names none."""
    message: str
    frames: tuple[Frame, ...]
    """Innermost first, followed by the frames of the exceptions that wrap it."""

    @property
    def own_frame(self) -> Frame | None:
        """The innermost frame in the service's own code."""
        return next((frame for frame in self.frames if frame.own), None)

    def __str__(self) -> str:
        return ": ".join(filter(None, [self.type, self.message]))

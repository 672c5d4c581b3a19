"""Logs which say that a service cannot start, or has died."""

from collections.abc import Iterator

from rules.logs.phrases import phrases, phrases_in
from rules.suspects.clue import Clue, Scene

MAX_GROUPS = 300

_DOWN = phrases("""application cannot start, server cannot start, cannot start application, cannot start server,
    cannot start the application, cannot start the server, application run failed, startup failed,
    application startup exception, error starting application, error starting server, cannot boot,
    address already in use, eaddrinuse, is waiting to start, crash loop back off, image pull back off,
    err image pull, oom killed, out of memory, segmentation fault, core dumped""")


def startup_clues(scene: Scene) -> Iterator[Clue]:
    for unusual in scene.unusual[:MAX_GROUPS]:
        group = unusual.group
        if any(phrases_in(sample.text) & _DOWN for sample in group.samples[:1]):
            yield Clue(group.service, 0.75, "its log says that it died or cannot start", (group.id,))
        elif group.level == "fatal":
            yield Clue(group.service, 0.5, "logs a fatal error", (group.id,))

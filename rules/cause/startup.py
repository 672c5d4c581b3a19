"""Logs which say that a service cannot start, or has died."""

from collections.abc import Iterator

from rules.cause.clue import Clue
from rules.cause.scene import Scene
from rules.logs.classify.phrases import phrases, phrases_in

_DOWN = phrases("""application cannot start, server cannot start, cannot start application,
    cannot start server, cannot start the application, cannot start the server, application run failed,
    startup failed, application startup exception, error starting application, error starting server,
    cannot boot, address already in use, eaddrinuse, is waiting to start, crash loop back off,
    image pull back off, err image pull, oom killed, out of memory, segmentation fault, core dumped""")


def startup_clues(scene: Scene) -> Iterator[Clue]:
    for group in (unusual.group for unusual in scene.unusual):
        if any(phrases_in(sample.text) & _DOWN for sample in group.samples[:1]):
            # Restarts back off, so the last attempt may be minutes old.
            strength = 0.75 * max(0.5, scene.ongoing(group))
            yield Clue(group.service, strength, "its log says that it died or cannot start", (group.id,))

"""Logs which show that a service cannot start or has died: by their words, or by being empty."""

from collections.abc import Iterator

from rules.cause.context import RankingContext
from rules.cause.indication import Indication, between
from rules.domain.citations import EvidenceItem
from rules.logs.classify.phrases import phrases, phrases_in

_DOWN = phrases("""application cannot start, server cannot start, cannot start application,
    cannot start server, cannot start the application, cannot start the server, application run failed,
    startup failed, application startup exception, error starting application, error starting server,
    cannot boot, address already in use, eaddrinuse, is waiting to start, crash loop back off,
    image pull back off, err image pull, oom killed, out of memory, segmentation fault, core dumped""")


def startup_indications(context: RankingContext) -> Iterator[Indication]:
    for group in (unusual.group for unusual in context.unusual):
        if any(phrases_in(sample.text) & _DOWN for sample in group.samples[:1]):
            # Restarts back off, so the last attempt may be minutes old.
            size, text = between(0.5, context.ongoing(group)), "its log says that it died or cannot start"
            yield Indication("cannot_start", group.service, size, text, (group.id,))


def empty_log_indications(context: RankingContext) -> Iterator[Indication]:
    empty = context.empty_logs
    # Many a well service has nothing to say, so an empty log counts only where something went wrong.
    if not context.unusual or len(empty) >= len(context.logs.services) / 2:
        return
    for service in empty:
        text = "its log is empty, unlike most others"
        item = EvidenceItem(source="logs", service=service, text=text)
        yield Indication("empty_log", service, context.quietness(service) / len(empty), text, (item,))

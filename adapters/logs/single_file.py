"""Reads a service's log from one file, whatever its name."""

from dataclasses import replace
from pathlib import Path

from adapters.logs.reading import READING_SHARE, TIMEOUT, LogFile, read_in_time
from adapters.service_names import with_service
from adapters.source import Query, SettingsPath, Source, SourceError
from adapters.transport.threads import in_thread
from rules.domain.logs import Logs
from rules.domain.results import Available
from rules.text.times import Duration


class SingleLog(Source[Logs]):
    path: SettingsPath
    """It may hold `{service}`."""
    timeout: Duration = TIMEOUT

    def needs_trust(self) -> bool:
        return True  # A stranger's settings could name any file of the user's.

    async def read(self, query: Query) -> Available[Logs]:
        path = Path(with_service(str(self.path), query.service))
        if not path.is_file():
            raise SourceError(f"{path} is not a file; check the path", str(path))
        log = LogFile(query.service, path.name, lambda: path.open("rb"), path.stat().st_size)
        result = await in_thread(lambda: read_in_time([log], query, self.timeout * READING_SHARE))
        return replace(result, query=str(path))

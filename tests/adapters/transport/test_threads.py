import asyncio

import pytest

from adapters.transport.threads import in_thread


def test_a_thread_that_cannot_start_is_an_os_error_that_names_the_causes(monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr("threading.Thread.start", refuse)
    with pytest.raises(OSError, match="not enough memory, or there are too many threads"):
        asyncio.run(in_thread(list))

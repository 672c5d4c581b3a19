"""No form of secret reaches the model, the output or a stored file."""

import gzip
import json

import pytest

from tests.support.cli import diagnose, incident
from tests.support.fake_anthropic import fake_anthropic
from tests.support.folders import at, write_folder
from tests.support.secrets import FORMS, TOKEN_FORMS, VALUES


def log_of(forms, value):
    """Each form gets a word of its own, so that it makes a group of its own."""
    messages = (f"{'x' * number}y {form.replace('§', value)}" for number, form in enumerate(forms))
    return "".join(json.dumps({"time": at(5), "level": "error", "message": one}) + "\n" for one in messages)


@pytest.mark.parametrize(
    ("forms", "value"), [*((FORMS, value) for value in VALUES), (TOKEN_FORMS, "qZxKwPmTvBnR")]
)
def test_no_secret_is_sent_shown_or_stored(tmp_path, home, forms, value):
    folder = write_folder(tmp_path, log=log_of(forms, value))
    with fake_anthropic() as server:
        key = {"ANTHROPIC_API_KEY": "made-up", "ANTHROPIC_BASE_URL": server.url}
        shown = incident(folder, "--use-model", "--json", env=key).out
    shown += diagnose("logs", folder / "logs/checkout.log", "--json").out
    [recording] = home.rglob("*.gz")
    stored = [
        gzip.decompress(recording.read_bytes()),
        *(p.read_bytes() for p in home.rglob("*") if p.is_file()),
    ]
    assert (len(server.requests), "[redacted]" in shown) == (1, True)
    for text in (shown.encode(), server.requests[0].body, *stored):
        place = text.find(value.encode())
        assert place < 0, text[max(0, place - 120) : place + 20]

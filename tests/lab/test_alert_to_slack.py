"""A bad release fires a real Prometheus rule, and a real Alertmanager calls the server."""

import json
from contextlib import contextmanager
from pathlib import Path

from evals.lab.lab import open_lab
from evals.lab.repository import GUILTY_SUBJECT
from evals.processes import answers, free_port, running, wait_until
from tests.support.fake_http import serve
from tests.support.programs import program
from tests.support.server import TOKEN, served

EXAMPLE = Path(__file__).parents[2] / "docs/examples/server/alertmanager.yml"
RULE = {
    "alert": "HighErrorRate",
    "expr": 'sum by (job) (rate(http_requests_total{code=~"5.."}[10s]))'
    " / sum by (job) (rate(http_requests_total[10s])) > 0.04",
    "for": "12s",
}


def alerting(folder, address):
    (folder / "rules.yml").write_text(
        json.dumps({"groups": [{"name": "shop", "interval": "1s", "rules": [RULE]}]})
    )
    return {
        "rule_files": ["rules.yml"],
        "alerting": {"alertmanagers": [{"static_configs": [{"targets": [address]}]}]},
    }


@contextmanager
def alertmanager(folder, address, server_url):
    """With the docs' settings, but repeating every few seconds."""
    settings = EXAMPLE.read_text().replace("http://diagnose.shop", server_url)
    settings = settings.replace("group_interval: 1m", "group_interval: 2s\n      repeat_interval: 2s")
    (folder / "alertmanager.yml").write_text(settings)
    (folder / "diagnose-token").write_text(TOKEN)
    words = [
        program("prometheus-alertmanager"),
        "--config.file=alertmanager.yml",
        "--storage.path=alertmanager",
        f"--web.listen-address={address}",
        "--cluster.listen-address=",  # Gossip would listen on every interface.
    ]
    with running(words, folder / "alertmanager.log", lambda: answers(f"http://{address}/-/ready")):
        yield


def test_slack_gets_one_message_with_the_verdict_and_the_commit(tmp_path):
    program("prometheus"), program("prometheus-alertmanager")
    address = f"127.0.0.1:{free_port()}"
    with (
        serve(lambda request: "ok") as slack,  # A stand-in.
        open_lab(tmp_path, alerting=alerting(tmp_path, address)) as lab,
        served(tmp_path, "--config", "diagnose.toml", SLACK_WEBHOOK_URL=slack.url) as server,
        alertmanager(tmp_path, address, server.url),
    ):
        lab.deploy("coupon-bug")
        wait_until(lambda: len(server.events("diagnosed")) >= 2, "the alert and its repeat")
    (message,) = slack.requests
    for part in ("ROLLBACK", "checkout", "v2.40.0", GUILTY_SUBJECT):
        assert part in message.body.decode()

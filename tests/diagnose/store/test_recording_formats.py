"""Recordings as each format's release wrote them. Never edit or regenerate one: users hold their like."""

import gzip
import json
from pathlib import Path

import pytest
from pydantic_core import to_json

from diagnose.store.recording import FORMAT, read_recording
from tests.support.cli import diagnose

KEPT = sorted((Path(__file__).parent / "recordings").iterdir())
every_recording = pytest.mark.parametrize("path", KEPT, ids=lambda path: path.name)


def written(path):
    return json.loads(gzip.decompress(path.read_bytes()))


def leaves(value, place=()):
    if isinstance(value, dict | list):
        pairs = value.items() if isinstance(value, dict) else enumerate(value)
        return {leaf for key, inner in pairs for leaf in leaves(inner, (*place, key))}
    return {(place, value)}


def test_every_format_has_one():
    assert {written(path)["format"] for path in KEPT} == set(range(1, FORMAT + 1))


@every_recording
def test_it_opens_whole(path):
    assert leaves(written(path)) <= leaves(json.loads(to_json(read_recording(path))))


@every_recording
def test_it_is_shown_and_replays_to_the_same_answer(path):
    was, now = written(path)["assessment"], diagnose("replay", path, "--json").json
    for field in ("recommended_action", "reason", "log_findings", "evidence_ids", "incomplete_sources"):
        assert now[field] == was[field]
    assert diagnose("history", "show", path).out.startswith(was["recommended_action"].upper())


def test_an_impossible_figure_is_damage(tmp_path):
    document = written(KEPT[0])
    document["evidence"]["metrics"]["value"][0]["series"][0]["points"][0][3] = 1e308
    (tmp_path / "edited.json").write_text(json.dumps(document))
    done = diagnose("replay", tmp_path / "edited.json")
    assert (done.status, "is damaged at evidence.metrics" in done.err) == (2, True)

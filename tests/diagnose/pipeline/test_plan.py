import asyncio
from itertools import pairwise

import pytest

from diagnose import SettingsError, diagnose_service_incident
from diagnose.config.loader import load_config
from diagnose.pipeline.plan import plan_for
from diagnose.pipeline.request import Request
from tests.support.folders import END, START, write_folder

HOUR = 3600


def plan(folder, **policy):
    settings = load_config(options={"from": write_folder(folder), "policy": policy}).for_service("checkout")
    return asyncio.run(plan_for(Request("checkout", START, END), settings))


def test_a_long_baseline_does_not_lengthen_the_reading_of_logs_and_traces(tmp_path):
    usual, long = plan(tmp_path), plan(tmp_path, baseline="7d")
    for role in ("logs", "traces"):
        assert long.query(role).window == usual.query(role).window
        assert (long.query(role).window.since, long.query(role).window.history) == (START - 3 * HOUR, ())


def test_metrics_cover_a_long_baseline_with_a_fine_step_only_near_the_incident(tmp_path):
    window = plan(tmp_path, baseline="7d").query("metrics").window
    assert (window.resolution, window.since) == (60, START - 13 * HOUR)
    spans = [*window.history, (window.since, window.end)]
    assert spans[0][0] <= START - 7 * 24 * HOUR
    assert all(earlier[1] == later[0] for earlier, later in pairwise(spans))


def test_a_settings_error_while_the_sources_are_read_is_raised_as_itself(tmp_path):
    with pytest.raises(SettingsError, match="repository is missing"):
        diagnose_service_incident("checkout", evidence=write_folder(tmp_path), settings={"migrations": {}})

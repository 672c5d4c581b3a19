from datetime import UTC
from zoneinfo import ZoneInfo

import pytest

from adapters.metrics.files import MetricsFile
from diagnose import SettingsError, diagnose_service_incident
from diagnose.pipeline.request import Request, parse_time, timing_of
from rules.domain.thresholds import Thresholds
from rules.text.times import moment
from tests.support.cli import diagnose
from tests.support.folders import END, at, deployments_csv, log_text, metrics_csv, write_folder
from tests.support.queries import START


@pytest.mark.parametrize(
    ("text", "minutes_ago"),
    [
        ("20m", 20),
        ("2 hours ago", 120),
        ("1h30m", 90),
        ("now-5m", 5),
        ("now", 0),
        ("10:30", 30),
        ("9:30 am", 90),
        ("09:30Z", 30),
        ("23:50", 11 * 60 + 10),
        ("2026-03-01 10:00", 60),
        ("2026-03-01T09:45:00Z", 15),
        (f"{START - 60:.0f}", 1),
        (f"{(START - 60) * 1000:.0f}", 1),
    ],
)
def test_times_count_back_from_eleven_in_berlin(text, minutes_ago):
    assert parse_time(text, START, ZoneInfo("Europe/Berlin")) == START - 60 * minutes_ago


@pytest.mark.parametrize(
    "text", ["", "soon", "20", "25:99", "3 fortnights ago", "0001-01-01T00:00:00Z", "9" * 400]
)
def test_what_is_no_time_is_an_error(text):
    with pytest.raises(ValueError, match=r"time|day|unit"):
        parse_time(text, START, UTC)


def test_with_files_alone_the_end_is_the_newest_evidence(tmp_path):
    got = diagnose_service_incident("checkout", evidence=write_folder(tmp_path))
    assert (got.window.start, got.window.end, got.recommended_action) == (
        moment(START),
        moment(END),
        "rollback",
    )


def test_logs_that_go_on_after_the_metrics_show_them_to_be_stale(tmp_path):
    folder = write_folder(tmp_path, log=f"{log_text()}{at(40)} INFO served order 1\n")
    assert diagnose_service_incident("checkout", evidence=folder).sources["metrics"].status == "stale"


def test_a_typed_time_without_an_offset_is_in_the_user_s_zone(tmp_path):
    words = "incident", "checkout", "--from", write_folder(tmp_path), "--start-time", "19:02", "--json"
    assert diagnose(*words, env={"TZ": "Asia/Tokyo"}).json["window"]["start"] == at(2)


NAIVE = {"metrics": metrics_csv().replace("Z,", ","), "deployments": deployments_csv().replace("Z,", ",")}


@pytest.mark.parametrize(
    ("files", "arguments"),
    [
        ({"deployments": NAIVE["deployments"]}, {}),
        (NAIVE, {"start_time": at(0)}),
        (NAIVE, {"start_time": START}),
        (NAIVE, {"prometheus": "http://127.0.0.1:9"}),
    ],
)
def test_times_with_and_without_an_offset_need_a_zone(tmp_path, files, arguments):
    with pytest.raises(SettingsError, match="--timezone"):
        diagnose_service_incident("checkout", evidence=write_folder(tmp_path, **files), **arguments)


@pytest.mark.parametrize(("zone", "action"), [("UTC", "rollback"), ("Europe/Berlin", "escalate")])
def test_the_zone_decides_whether_the_deployment_is_to_blame(tmp_path, zone, action):
    folder = write_folder(tmp_path, deployments=NAIVE["deployments"])
    got = diagnose_service_incident("checkout", evidence=folder, settings={"timezone": zone})
    assert got.recommended_action == action


def test_times_that_all_lack_an_offset_are_on_one_clock(tmp_path):
    words = (
        "incident",
        "checkout",
        "--from",
        write_folder(tmp_path, **NAIVE),
        "--start-time",
        "10:02",
        "--json",
    )
    assert diagnose(*words, env={"TZ": "Asia/Tokyo"}).json["window"]["start"] == at(2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"start_time": "2200-01-01T00:00:00Z"}, "in the future"),
        ({"start_time": at(60)}, "after the end"),
        ({"start_time": "99d"}, "over 31 days"),
        ({"start_time": "99999999d"}, "--start-time"),
        ({"deployed_at": at(60)}, "after the end"),
        ({"deployed_version": "v2"}, "needs --deployed-at"),
        ({"migration": "maybe"}, "none, compatible"),
        ({"service_id": "--help"}, "cannot be a service"),
        ({"service_id": "a\nb"}, "cannot be a service"),
    ],
)
def test_a_request_that_makes_no_sense_is_refused(tmp_path, arguments, message):
    with pytest.raises(SettingsError, match=message):
        diagnose_service_incident(**{"service_id": "checkout"} | arguments, evidence=write_folder(tmp_path))


def test_local_times_that_seem_to_lie_ahead_are_not_cut_off(tmp_path):
    timing = timing_of(
        Request("checkout"),
        [MetricsFile(folder=write_folder(tmp_path, **NAIVE))],
        None,
        Thresholds(),
        END - 3600,
    )
    assert (timing.window.start, timing.window.end) == (START, END)


def test_an_interval_that_is_still_filling_does_not_move_the_end(tmp_path):
    timing = timing_of(
        Request("checkout"), [MetricsFile(folder=write_folder(tmp_path))], None, Thresholds(), END - 30
    )
    assert timing.window.end == END - 30

import json
import tracemalloc
from datetime import UTC

import pytest

from rules.logs.group import table
from rules.logs.group.collector import LogCollector
from rules.logs.group.table import OTHER
from rules.logs.parse import reader
from rules.text.times import rfc3339
from tests.support.log_lines import WINDOW, collector, groups_of, word
from tests.support.queries import START


def at(seconds, text):
    return f"{rfc3339(START + seconds)} {text}"


def unlike(count, level):
    return (at(1, f"{level} {word(n)} {word(n * 7)} {word(n * 13)}") for n in range(count))


@pytest.fixture
def low_limits(monkeypatch):
    monkeypatch.setattr(table, "MAX_TEMPLATES", 100)
    monkeypatch.setattr(reader, "_MAX_REMEMBERED_BYTES", 30_000)


def test_events_are_counted_by_interval_within_the_window():
    seconds = [-4 * 3600, -1, 0, 59, 60, 900, 901]
    [group] = groups_of([*(at(second, "ERROR boom") for second in seconds), "ERROR boom"])
    assert group.counts == ((START - 60, 1), (START, 2), (START + 60, 1), (WINDOW.end, 1))
    assert group.untimed == 1


def test_a_service_with_an_empty_log_still_counts_as_read():
    collecting = collector()
    collecting.add_lines("quiet", [], "quiet.log")
    assert (collecting.logs().services, collecting.logs().groups, collecting.gap) == (("quiet",), (), "")


def test_a_sampled_record_counts_for_its_weight():
    collecting = collector()
    for _ in range(3):
        collecting.add_event("shop", "boom", START, "index/1", level="ERROR", weight=33.4)
    [group] = collecting.logs().groups
    assert (group.level, group.counts, group.samples[0].place) == ("error", ((START, 100),), "index/1")


@pytest.mark.parametrize("level", ["INFO", "ERROR"])
def test_the_sample_is_from_the_incident(level):
    [group] = groups_of([at(-100, f"{level} try 1"), at(-50, f"{level} try 2"), at(5, f"{level} try 3")])
    assert [(sample.text, sample.place) for sample in group.samples] == [("try 3", "shop.log:3")]


def test_samples_keep_the_addresses_that_masking_hides():
    hosts = ["10.0.0.7"] * 500 + ["stock.shop.svc"] + ["10.0.0.7"] * 500
    [group] = groups_of(at(1, f"ERROR dial {host}:8080 refused") for host in hosts)
    assert {sample.text.split()[1] for sample in group.samples} == {"10.0.0.7:8080", "stock.shop.svc:8080"}


def test_samples_are_few_and_prefer_names_to_numbers():
    hosts = [f"10.0.0.{number}" for number in range(200)] + ["stock.shop.svc"]
    [group] = groups_of(at(1, f"ERROR dial {host}:8080 refused") for host in hosts)
    assert len(group.samples) == 4
    assert "stock" in group.samples[0].text


@pytest.mark.parametrize("padding", [0, 560, 780, 3000])
def test_secrets_are_in_no_template_or_sample_wherever_the_cut_falls(padding):
    text = (
        "x " * (padding // 2) + "Bearer sEcReTtOkEnValue at postgres://app:sEcReTword@db/shop for ACME sEcReT"
    )
    lines = [f"ERROR {text}", json.dumps({"msg": text, "password": "sEcReT two", "api": {"token": "sEcReT"}})]
    assert "sEcR" not in repr(groups_of(lines, patterns=[r"ACME \w+"]))


@pytest.mark.usefixtures("low_limits")
@pytest.mark.parametrize("noise", ["INFO", "WARN"])
def test_noise_past_the_limit_does_not_crowd_out_an_error(noise):
    collecting = collector()
    lines = [*unlike(500, noise), at(2, "ERROR out of memory"), *unlike(1000, noise)]
    collecting.add_lines("shop", lines, "shop.log")
    groups = collecting.logs().groups
    assert {"out of memory", OTHER} <= {group.template for group in groups}
    assert len(groups) <= 100
    assert sum(count for group in groups for _, count in group.counts) == len(lines)
    assert "too many kinds of line" in collecting.gap


@pytest.mark.usefixtures("low_limits")
def test_many_names_in_one_message_do_not_hit_the_limit():
    collecting = collector()
    collecting.add_lines("shop", (f"INFO welcome back {word(number)}" for number in range(1000)), "shop.log")
    assert [group.template for group in collecting.logs().groups] == ["welcome back <*>"]
    assert collecting.gap == ""


@pytest.mark.usefixtures("low_limits")
def test_memory_does_not_grow_with_lines_that_all_differ():
    def peak(count):
        tracemalloc.start()
        # Few words in ever new orders, since the caches of words have limits of their own.
        lines = (at(1, f"ERROR {word(n % 41)} {word(n % 43)} {word(n % 47)}") for n in range(count))
        LogCollector(WINDOW, str, UTC).add_lines("shop", lines, "shop.log")
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    peak(300)
    assert peak(300) * 1.5 > peak(1500)

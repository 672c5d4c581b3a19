"""Several backends in one role, and backends that another brings along."""

import pytest

from adapters import registry
from adapters.logs.files import LogFiles
from adapters.metrics.files import MetricsFile
from adapters.registry import Backend
from adapters.source import NotSetUpError, Source, SourceError
from diagnose import diagnose_service_incident
from diagnose.config import loader
from diagnose.pipeline.merge import MERGE_VALUES
from rules.domain.changes import Deployment, Rollouts
from rules.domain.results import Available
from tests.support.folders import END, START, at, deployments_csv, log_text, metrics_csv, write_folder
from tests.support.queries import query, read

HEADER = "time,service,version,id,status,migration\n"


def assess(tmp_path, role, **second_files):
    """With the usual folder, and a second one for this role."""
    first, second = write_folder(tmp_path / "a"), write_folder(tmp_path / "b", **second_files)
    settings = {role: [{"folder": first}, {"folder": second}]}
    return diagnose_service_incident("checkout", START, end_time=END, evidence=first, settings=settings)


def test_one_rollout_that_both_backends_saw_counts_once(tmp_path):
    rows = f"{at(-3001)},checkout,v1,7,succeeded,\n{at(-2)},checkout,v2,8,succeeded,\n"
    found = assess(tmp_path, "deployments", deployments=HEADER + rows)
    assert (found.recommended_action, found.rollback_target, found.related_deployment_id) == (
        "rollback",
        "v1",
        "dep-2",
    )


def test_a_migration_that_only_the_second_backend_saw_blocks_a_rollback(tmp_path):
    assert not assess(tmp_path, "deployments", deployments=deployments_csv("breaking")).rollback_allowed


def test_a_release_under_another_name_is_never_the_rollback_target(tmp_path):
    found = assess(
        tmp_path, "deployments", deployments=f"{HEADER}{at(-30)},checkout,9c1e7aa,8,succeeded,none\n"
    )
    assert (found.sources["deployments"].status, found.recommended_action) == ("partial", "escalate")


def test_a_flag_change_in_the_second_backend_is_a_rival(tmp_path):
    found = assess(tmp_path, "flags", flags=f"time,flag\n{at(0)},new-tax\n")
    assert (found.recommended_action, found.related_flags) == ("escalate", ("new-tax",))


def test_a_backend_that_fails_makes_the_role_partial(tmp_path):
    found = assess(tmp_path, "flags", flags="nonsense,columns\n1,2\n")
    assert (found.sources["flags"].status, found.recommended_action) == ("partial", "escalate")


def test_the_same_requests_are_not_counted_twice_or_dropped_in_silence(tmp_path):
    assert "two backends count" in assess(tmp_path, "metrics").sources["metrics"].cause


def test_another_service_s_metrics_may_come_from_another_backend(tmp_path):

    own = read(MetricsFile(folder=write_folder(tmp_path / "a"))).value
    other = write_folder(tmp_path / "b", metrics=metrics_csv(service="stock"))
    merged, gap = MERGE_VALUES["metrics"](own, read(MetricsFile(folder=other), query("stock")).value, query())
    assert ([one.service for one in merged.services], gap) == (["checkout", "stock"], "")


def test_log_lines_that_both_backends_hold_count_once(tmp_path):
    first = read(LogFiles(folder=write_folder(tmp_path / "a"))).value
    second = read(LogFiles(folder=write_folder(tmp_path / "b", log=log_text("permission denied")))).value
    groups = MERGE_VALUES["logs"](first, second, query())[0].groups
    totals = sorted((group.level, sum(count for _, count in group.counts)) for group in groups)
    assert totals == [("error", 45), ("error", 45), ("info", 105)]
    assert len({group.id for group in groups}) == 3


class Companion(Source[Rollouts]):
    folder: str

    async def read(self, query):
        if self.folder.endswith("absent"):
            raise NotSetUpError("no such data")
        if self.folder.endswith("broken"):
            raise SourceError("it broke")
        versions = [("v1", START - 9000), ("v2", START - 60)]
        return Available(Rollouts(tuple(Deployment(v, "checkout", v, time) for v, time in versions)))


@pytest.fixture
def deployments(tmp_path, monkeypatch):
    """The deployments source, with `Companion` brought along by the folder backend of `host`."""

    def status(host, name, **settings):
        entry = Backend("deployments", "extra", f"{__name__}:Companion", companion_of=(host, "folder"))
        for module in (registry, loader):
            monkeypatch.setattr(module, "BUILT_IN", (*module.BUILT_IN, entry))
        table = {"folder": str(write_folder(tmp_path / name))}
        settings = {"metrics": table, host: table} | settings
        source = diagnose_service_incident("checkout", START, end_time=END, settings=settings).sources[
            "deployments"
        ]
        return source.status, source.backend

    return status


@pytest.mark.parametrize(
    ("host", "name", "expected"),
    [
        ("metrics", "present", ("complete", "extra")),
        ("metrics", "absent", ("not_set_up", "extra")),
        ("metrics", "broken", ("failed", "extra")),
        ("deployments", "present", ("complete", "folder + extra")),
        ("deployments", "absent", ("complete", "folder")),
        ("deployments", "broken", ("partial", "folder + extra")),
    ],
)
def test_a_companion_is_missed_only_if_it_fails(deployments, host, name, expected):
    assert deployments(host, name) == expected


def test_a_companion_from_another_role_gives_way_to_a_source_of_the_role(deployments, tmp_path):
    assert deployments("metrics", "broken", deployments={"folder": tmp_path / "broken"}) == (
        "complete",
        "folder",
    )


def test_a_companion_that_was_asked_for_fails_if_its_data_is_absent(deployments):
    assert deployments("metrics", "x", deployments={"backend": "extra", "folder": "absent"}) == (
        "failed",
        "extra",
    )

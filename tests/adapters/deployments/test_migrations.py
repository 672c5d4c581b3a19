import pytest

from adapters.deployments.migrations import MigrationRun, declared, running_at, with_runs
from rules.domain.changes import Deployment

DAY = 86400
HISTORY = [Deployment("1", "checkout", "v1", DAY), Deployment("2", "checkout", "v2", 2 * DAY)]


@pytest.mark.parametrize(
    ("began", "release", "owners"),
    [
        (2 * DAY - 300, "", ["v2"]),
        (2 * DAY + 300, "", ["v2"]),
        (DAY + 300, "", ["v1"]),
        (DAY + 300, "v2", ["v2"]),
        (2 * DAY - 300, "v1", ["v1"]),
        (0, "", []),
    ],
)
def test_a_migration_is_laid_to_its_deployment_by_version_or_else_by_time(began, release, owners):
    history = with_runs(HISTORY, [MigrationRun("Job", began, began + 10, release=release)], end=3 * DAY)
    assert [each.version for each in history if each.migration == "unclassified"] == owners


def test_a_migration_that_ended_after_the_end_time_was_running_then():
    runs = [MigrationRun("Job", 100, 200)]
    assert [running_at(runs, time) for time in (50, 150, 250)] == ["", "Job", ""]


@pytest.mark.parametrize(
    ("word", "state"), [(" None", "none"), ("braking", "unclassified"), (None, "unknown")]
)
def test_a_misspelt_declaration_does_not_read_as_no_migration(word, state):
    assert declared(HISTORY[0], word, "the annotation").migration == state

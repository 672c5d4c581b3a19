import pytest

from diagnose import SettingsError, diagnose_service_incident
from tests.support.folders import END, START, deployments_csv, metrics_csv, write_folder

MISSPELT = '[services.chekout]\nmigration = "breaking"\n'
FILES = 'from = "."\nmigration = "none"\n'
COMMANDS = (
    'migration = "none"\nmetrics.command = ["cat", "metrics.csv"]\n'
    'deployments.command = ["cat", "deployments.csv"]\n'
)


def action(folder, settings, **files):
    write_folder(folder, deployments=deployments_csv(migration=""), **files)
    (path := folder / "diagnose.toml").write_text(settings)
    return diagnose_service_incident("checkout", START, end_time=END, config=path).recommended_action


@pytest.mark.parametrize(
    "settings",
    [
        FILES + MISSPELT,
        FILES + MISSPELT + "[services.checkout]",
        COMMANDS + MISSPELT,
        FILES + MISSPELT + 'metrics.folder = "."\n[services.checkout]',
    ],
    ids=["alone", "beside the right one", "sources that list nothing", "with a source of its own"],
)
def test_a_misspelt_section_is_an_error_and_not_a_rollback(tmp_path, settings):
    with pytest.raises(SettingsError, match=r"\[services.chekout\]; did you mean checkout\?"):
        action(tmp_path, settings)


def test_a_similar_service_that_the_sources_know_is_another_service(tmp_path):
    metrics = metrics_csv() + metrics_csv(4, "checkouts").partition("\n")[2]
    assert (
        action(tmp_path, FILES + '[services.checkouts]\nmigration = "breaking"', metrics=metrics)
        == "rollback"
    )


def test_where_no_source_lists_services_two_sections_mean_two_services(tmp_path):
    assert action(tmp_path, COMMANDS + MISSPELT + "[services.checkout]") == "rollback"

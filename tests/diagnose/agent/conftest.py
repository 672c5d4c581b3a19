import pytest

from tests.support.folders import metrics_csv, write_folder


@pytest.fixture
def folder(tmp_path):
    """`checkout` has a bad deployment, and `search` is well."""
    well = metrics_csv(errors_after=4, service="search").partition("\n")[2]
    return write_folder(tmp_path / "evidence", metrics=metrics_csv() + well)

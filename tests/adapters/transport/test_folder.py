"""Files in the evidence folder that no source reads."""

import pytest

from diagnose import SettingsError, diagnose_service_incident
from tests.support.folders import write_folder


def test_every_file_that_was_not_read_is_named(tmp_path):
    for name in ("latency.csv", "logs/checkout.pdf", ".DS_Store"):
        (write_folder(tmp_path) / name).touch()
    note = diagnose_service_incident("checkout", evidence=tmp_path).sources["metrics"].note
    assert note == "not read from the folder: latency.csv, logs/checkout.pdf"


def test_a_folder_with_no_known_file_names_those_that_it_has(tmp_path):
    (tmp_path / "Panel-data.csv").touch()
    with pytest.raises(SettingsError, match=r"not read: Panel-data\.csv"):
        diagnose_service_incident("checkout", evidence=tmp_path)

import pytest

from adapters.runbooks.files import RunbookFiles
from tests.support.queries import read


@pytest.fixture
def runbooks(tmp_path):
    def read_back(**files):
        (tmp_path / "runbooks").mkdir()
        for name, content in files.items():
            data = content if isinstance(content, bytes) else content.encode()
            (tmp_path / "runbooks" / f"{name}.md").write_bytes(data)
        return read(RunbookFiles(folder=tmp_path))

    return read_back


def test_sections_are_split_at_headings_but_not_at_comments_in_code(runbooks):
    result = runbooks(
        checkout="\ufeff# Checkout\r\n\r\n## Roll back, now!\r\n```sh\n# undo\nmake undo\n```\n"
    )
    assert [(s.place, s.title, s.text, s.document) for s in result.value] == [
        ("runbooks/checkout.md#roll-back-now", "Roll back, now!", "```sh\n# undo\nmake undo\n```", "Checkout")
    ]
    assert not result.gap


def test_underlined_headings_count_but_front_matter_and_nested_fences_do_not(runbooks):
    text = "---\ntitle: x\n---\nRollback\n--------\n````md\n```\n# not a heading\n````\n## Tune C#\nLater."
    assert [section.title for section in runbooks(checkout=text).value] == ["Rollback", "Tune C#"]


def test_only_runbooks_that_apply_are_kept(runbooks):
    result = runbooks(stock="# Stock\nRestart it.", general="Page the lead.", checkout=b"Caf\xe9")
    assert [s.place for s in result.value] == ["runbooks/checkout.md", "runbooks/general.md"]


def test_a_file_applies_if_only_its_first_heading_names_the_service(runbooks):
    result = runbooks(team7="# Check-out service runbook\nRestart it.", stock="# Stock\nCheckout calls it.")
    assert [section.text for section in result.value] == ["Restart it."]


def test_a_secret_is_redacted_before_the_text_is_cut(runbooks):
    url = f"postgres://app:{'hunter22' * 10}@db"
    [section] = runbooks(checkout=f"# {'a ' * 40}{url}\n{'a ' * 580}{url} {'b ' * 5000}").value
    assert "hunter" not in repr(section)
    assert len(section.text) == 1200


def test_too_much_is_a_gap_and_the_services_own_sections_are_kept_first(runbooks):
    result = runbooks(all="# Step\nDo it.\n" * 150, checkout="# Rollback\nUndo.", huge="x" * 1_000_001)
    assert (len(result.value), result.value[0].title) == (100, "Rollback")
    assert "huge.md is over 1 MB" in result.gap
    assert "100 of 151" in result.gap


def test_a_folder_without_runbooks_has_no_files(tmp_path):
    assert RunbookFiles(folder=tmp_path).files() == []

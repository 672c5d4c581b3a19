from diagnose.store.cache import FileCache


def test_an_answer_is_kept_privately_and_can_be_replaced(tmp_path):
    folder = tmp_path / "home" / "answers"
    FileCache(folder).put("ab12", "first")
    FileCache(folder).put("ab12", "später")
    assert FileCache(folder).get("ab12") == "später"
    assert [path.stat().st_mode & 0o777 for path in (folder, *folder.iterdir())] == [0o700, 0o600]


def test_an_absent_or_damaged_entry_is_a_miss(tmp_path):
    (tmp_path / "ab12").write_bytes(b"\xff\xfe")
    assert [FileCache(tmp_path).get(key) for key in ("ab12", "cd34")] == [None, None]


def test_a_folder_that_cannot_be_written_only_makes_misses(tmp_path):
    (tmp_path / "file").touch()
    cache = FileCache(tmp_path / "file" / "answers")
    cache.put("ab12", "lost")
    assert cache.get("ab12") is None

import os
import subprocess
import sys

import pytest

from diagnose.store.home import write_private
from tests.support.folders import TIMES, write_folder

KILLED_WRITE = """
import os, pathlib, sys
from diagnose.store.home import write_private
os.fsync = lambda handle: os._exit(9)
write_private(pathlib.Path(sys.argv[1]), b"half")
"""
WITHOUT_A_HOME = """
import pwd
def unknown(uid): raise KeyError(uid)
pwd.getpwuid = unknown
from diagnose.cli.main import main
main()
"""


@pytest.mark.parametrize("in_home", [True, False])
def test_a_later_write_deletes_the_draft_of_a_killed_one(home, tmp_path, in_home):
    folder = home / "runs" if in_home else tmp_path
    subprocess.run([sys.executable, "-c", KILLED_WRITE, folder / "killed"], check=False)
    (draft,) = folder.iterdir()
    write_private(folder / "next", b"")
    assert draft.exists(), "its writer may still be at work"
    os.utime(draft, (0, 0))
    write_private(folder / "next", b"")
    assert [path.name for path in folder.iterdir()] == ["next"]


def test_a_users_own_draft_stays(tmp_path):
    (tmp_path / ".draft-chapter1").touch()
    os.utime(tmp_path / ".draft-chapter1", (0, 0))
    write_private(tmp_path / "run.json", b"")
    assert (tmp_path / ".draft-chapter1").exists()


def test_a_user_without_a_home_folder_gets_a_verdict_and_a_warning(tmp_path):
    words = ["incident", "checkout", "--from", write_folder(tmp_path / "evidence"), *TIMES]
    environment = {name: value for name, value in os.environ.items() if "HOME" not in name}
    done = subprocess.run(
        [sys.executable, "-c", WITHOUT_A_HOME, *words],
        capture_output=True,
        text=True,
        env=environment,
        cwd=tmp_path,
    )
    assert (done.returncode, done.stdout.split()[0]) == (10, "ROLLBACK")
    assert "no home folder; set DIAGNOSE_HOME" in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["evidence"]

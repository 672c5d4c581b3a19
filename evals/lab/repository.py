"""Checkout's git repository. Each release adds five commits, and runs the prices of its own tag."""

import os
import subprocess
from pathlib import Path
from typing import NamedTuple

GUILTY_SUBJECT = "Simplify the coupon check"

_FIRST_FILES = {
    "README.md": "# Checkout\n",
    "requirements.txt": "prometheus-client==0.20.0\n",
    "shop/receipts.py": 'GREETING = "Thank you"\n',
    "shop/totals.py": """\
FREE_SHIPPING_CENTS = 5000


def discount(order):
    percent = order["coupon"]["percent"] if order["coupon"] else 0
    return order["cents"] * percent // 100


def total(order):
    return order["cents"] - discount(order)
""",
}


class _Edit(NamedTuple):
    subject: str
    path: str
    old: str
    new: str


_BUG = _Edit(GUILTY_SUBJECT, "shop/totals.py", ' if order["coupon"] else 0', "")
_HARMLESS = (
    _Edit("Reword the receipt", "shop/receipts.py", "Thank you", "Thank you kindly"),
    _Edit("Raise the limit for free shipping", "shop/totals.py", "CENTS = 5000", "CENTS = 5000 + 500"),
    _Edit("Update prometheus-client", "requirements.txt", "==0.2", "==0.21"),
    _Edit("Say how to run the tests", "README.md", "\n", "\n\nRun pytest.\n"),
    _Edit("Add a footer to the receipt", "shop/receipts.py", "\n", '\nFOOTER = "See you soon"\n'),
)


class CheckoutRepository:
    def __init__(self, lab_folder: Path) -> None:
        self.folder = lab_folder / "repository"
        self._pull_requests = 411
        (self.folder / "shop").mkdir(parents=True)
        for path, text in _FIRST_FILES.items():
            (self.folder / path).write_text(text)
        self._git("init", "--initial-branch=main")
        self._git("add", ".")
        self._git("commit", "-m", "Open the shop")

    def release(self, version: str, *, with_bug: bool) -> None:
        """Tags the next release, and checks it out in the lab's `releases/VERSION`."""
        if self._git("tag"):
            for edit in (*_HARMLESS[:2], _BUG, *_HARMLESS[2:4]) if with_bug else _HARMLESS:
                self._commit(edit)
        self._git("tag", version)
        self._git("worktree", "add", "--quiet", "--detach", f"../releases/{version}", version)

    def _commit(self, edit: _Edit) -> None:
        file = self.folder / edit.path
        file.write_text(file.read_text().replace(edit.old, edit.new, 1))
        self._pull_requests += 1
        self._git("commit", "--allow-empty", "-am", f"{edit.subject} (#{self._pull_requests})")

    def _git(self, *words: str) -> str:
        command = ["git", "-c", "user.name=Lab", "-c", "user.email=lab@example.com", *words]
        environment = {**os.environ, "GIT_CONFIG_GLOBAL": os.devnull}
        return subprocess.check_output(command, cwd=self.folder, env=environment, text=True)

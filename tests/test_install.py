"""The product as a user gets it: installed away from the checkout, with only what the package carries."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
PACKAGES = ("adapters", "diagnose", "prompts", "rules")


def run(*words, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    finished = subprocess.run(words, cwd=cwd, env=environment, capture_output=True, text=True, timeout=300)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout


@pytest.fixture
def source(tmp_path):
    """The files that git tracks, as they are now."""
    folder = tmp_path / "source"
    for name in run("git", "ls-files", cwd=ROOT).splitlines():
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    return folder


def wheel(source):
    run(sys.executable, "-m", "build", "--no-isolation", cwd=source)
    return next((source / "dist").glob("*.whl"))


def git_url(source):
    settings = ("-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false")
    run("git", "init", cwd=source)
    run("git", "add", ".", cwd=source)
    run("git", *settings, "commit", "-m", "Release", cwd=source)
    return f"git+{source.as_uri()}"


def install(requirement, home):
    """A new environment that borrows this one's libraries, but not its link to the checkout."""
    run(sys.executable, "-m", "venv", "--without-pip", home, cwd=home.parent)
    (packages,) = home.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    offline = ("--no-index", "--no-deps", "--no-build-isolation", "--ignore-installed")
    run(home / "bin" / "python", "-m", "pip", "install", *offline, requirement, cwd=home)


@pytest.mark.parametrize("package", [wheel, git_url])
def test_the_installed_copy_runs_the_demo(package, source, tmp_path):
    home = tmp_path / "environment"
    install(package(source), home)
    shutil.rmtree(source)

    for name in PACKAGES:
        place = run(home / "bin" / "python", "-c", f"import {name}; print({name}.__file__)", cwd=home)
        assert Path(place.strip()).is_relative_to(home)
    assert not list(home.glob("lib/*/site-packages/evals"))
    assert "ROLLBACK" in run(home / "bin" / "diagnose", "demo", cwd=home)
    assert "</style>" in run(home / "bin" / "diagnose", "demo", "--format", "html", cwd=home)
    assert "--start-time" in run(home / "bin" / "diagnose_service_incident", "--help", cwd=home)

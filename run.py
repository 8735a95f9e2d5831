"""Install the project in .venv, and run `demo`, `test` or `lint` there, on any operating system.

python run.py demo|test|lint [OPTIONS]
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
SCRIPTS_DIRECTORY = VENV / ("Scripts" if os.name == "nt" else "bin")
MIN_PYTHON = (3, 15)
# Each job's pip requirement and commands. Any options go to the last command.
JOBS = {
    "demo": (".", ["loadahead demo"]),
    "test": (".[test]", ["pytest --numprocesses=auto --maxprocesses=8"]),
    "lint": (".[lint]", ["ruff check", "ruff format --check", "lint-imports", "mypy"]),
}


def run_program(program: str, *arguments: str) -> None:
    """Run a program of the virtual environment, and exit if it fails."""
    if status := subprocess.call([SCRIPTS_DIRECTORY / program, *arguments], cwd=ROOT):
        sys.exit(status)


def install_requirement(job: str, requirement: str) -> None:
    """Install what `job` needs, unless that was done since pyproject.toml last changed."""
    marker = VENV / f"installed-{job}"
    if marker.exists() and marker.stat().st_mtime > (ROOT / "pyproject.toml").stat().st_mtime:
        return
    print(f"Installing into {VENV}. The first time takes a minute or two.", file=sys.stderr)
    if not is_environment_usable():
        venv.create(VENV, clear=True, symlinks=os.name != "nt", with_pip=True)
    run_program("python", "-m", "pip", "install", "--quiet", "--editable", requirement)
    marker.touch()


def is_environment_usable() -> bool:
    """Return whether the virtual environment has pip and a supported Python."""
    check = f"import sys; sys.exit(sys.version_info < {MIN_PYTHON})"
    has_pip = any(SCRIPTS_DIRECTORY.glob("pip*"))
    return has_pip and subprocess.call([SCRIPTS_DIRECTORY / "python", "-c", check]) == 0


def run_job(job: str = "", *options: str) -> None:
    """Install and run `job`, passing `options` to its last command."""
    if sys.version_info < MIN_PYTHON:
        required, current = ".".join(map(str, MIN_PYTHON)), sys.version.split()[0]
        sys.exit(f"loadahead needs Python {required} or later, and this is {current}.")
    if job not in JOBS:
        sys.exit(__doc__)
    requirement, (*commands, last_command) = JOBS[job]
    install_requirement(job, requirement)
    for command in commands:
        run_program(*command.split())
    run_program(*last_command.split(), *options)


if __name__ == "__main__":
    run_job(*sys.argv[1:])

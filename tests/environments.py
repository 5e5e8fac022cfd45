"""Separate Python environments, for other projects' software and for clean installs."""

import subprocess
import sys

from tests.running import ROOT


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, f"{command}\n{result.stdout[-4000:]}\n{result.stderr[-4000:]}"
    return result.stdout


def create(folder, *requirements):
    """Returns the environment's `bin` folder."""
    run(sys.executable, "-m", "venv", "--clear", "--without-pip", folder)
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        folder / "bin/python",
        "install",
        "--no-compile",
        *requirements,
    )
    return folder / "bin"


def cached(name, *requirements):
    """Like `create`, but kept between runs for as long as the requirements stay the same."""
    folder, wanted = ROOT / ".tools" / name, "\n".join(map(str, requirements))
    stamp = folder / "requirements.txt"
    if not stamp.exists() or stamp.read_text() != wanted:
        create(folder, *requirements)
        stamp.write_text(wanted)
    return folder / "bin"

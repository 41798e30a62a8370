"""Unpacks the last release from the repository's history, for a run that begins with it."""

import subprocess
import sys
from pathlib import Path

COMMIT = "dbc9cf9"
DROPPED_LIBRARIES = ("defusedxml", "orjson")


def unpack_release(folder):
    """Returns the PYTHONPATH that runs it."""
    folder.mkdir()
    archive = ["git", "archive", COMMIT, "services", "probes", "constraints.txt"]
    files = subprocess.check_output(archive, cwd=Path(__file__).parents[2])
    subprocess.run(["tar", "--extract"], input=files, cwd=folder, check=True)
    install = ["install", "--quiet", "--constraint=constraints.txt", "--target=libraries", *DROPPED_LIBRARIES]
    subprocess.run(
        [sys.executable, "-m", "pip", "--disable-pip-version-check", *install], cwd=folder, check=True
    )
    return ":".join(str(folder / name) for name in ("services", "probes", "libraries"))

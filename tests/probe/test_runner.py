"""The one runner behind HTCondor's tools and Slurm's commands."""

import shutil
from types import SimpleNamespace

import pytest

from gridtally_probe.errors import UnavailableError
from gridtally_probe.htcondor.commands import CondorCommands
from gridtally_probe.htcondor.settings import HTCondorSettings
from gridtally_probe.slurm.commands import SlurmCommands
from gridtally_probe.slurm.settings import SlurmSettings


def htcondor(folder, **settings):
    tools = CondorCommands(HTCondorSettings(bin_directory=str(folder), **settings))
    return (chunk.decode().strip() for chunk in tools.run("tool", "word", harmless="Not defined"))


def slurm(folder, **settings):
    return SlurmCommands(SlurmSettings(bin_directory=str(folder), **settings)).lines("tool", "word")


def tool(folder, script):
    (folder / "tool").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "tool").chmod(0o755)
    return folder


@pytest.mark.parametrize(
    ("run", "script", "cause"),
    [
        (htcondor, "printf 'no\\nschedd' >&2; exit 2", "tool failed with status 2: no schedd"),
        (slurm, "printf 'first\\nlast' >&2; exit 2", "tool failed: last"),
        (slurm, "exit 2", "tool failed: exit status 2"),
        (slurm, "echo 'error: slurmdbd is down' >&2", "tool failed: error: slurmdbd is down"),
    ],
)
def test_a_tool_that_fails_gives_no_output(tmp_path, run, script, cause):
    with pytest.raises(UnavailableError, match=cause):
        next(run(tool(tmp_path, f"echo half; {script}")))


def test_a_harmless_complaint_is_no_failure(tmp_path):
    assert list(htcondor(tool(tmp_path, "echo 'Not defined: X' >&2; exit 1"))) == []


@pytest.mark.parametrize("run", [htcondor, slurm])
def test_a_tool_that_is_missing_or_hangs_or_fills_the_disk(tmp_path, monkeypatch, run):
    with pytest.raises(UnavailableError, match="tool cannot be run: No such file"):
        next(run(tmp_path))
    with pytest.raises(UnavailableError, match="tool did not answer in 1 s"):
        next(run(tool(tmp_path, "exec sleep 60"), timeout_seconds=1))
    assert next(run(tool(tmp_path, "echo $1"))) == "word"
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
    with pytest.raises(UnavailableError, match="too full for the output of tool"):
        next(run(tmp_path))

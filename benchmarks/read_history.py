"""Compares the history reader with `condor_history -file FILE -af`, on one file and in one run.

usage: read_history.py [--condor-history PATH] [--ads N] [--shuffle] [--write FILE]

Prints the ratio of the rates, in ads per CPU second. The rounds go to standard error.
"""

import argparse
import os
import random
import re
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import UTC
from pathlib import Path

from gridtally_probe.htcondor import files
from gridtally_probe.reading import ReadOptions

CAPTURES = Path(__file__).parents[1] / "tests" / "data" / "htcondor"
COLUMNS = """ClusterId ProcId QDate Owner AcctGroup JobStatus JobUniverse JobCurrentStartDate CompletionDate
    RemoteWallClockTime CpusProvisioned GPUsProvisioned MemoryProvisioned RemoteUserCpu LastRemoteHost"""
ROUNDS = 5


def write_history(path: Path, count: int, shuffle: bool = False) -> None:
    """The captured ads in turn, each with its own id and times, from 200 users on 2,000 machines."""
    captured = b"".join(file.read_bytes() for file in sorted(CAPTURES.glob("history*")))
    templates = []
    for ad in re.findall(rb"(?s).*?\n\*\*\* [^\n]*\n", captured):
        ad = re.sub(rb'(ClusterId = |GlobalJobId = "[^#]*#)\d+', rb"\1<id>", ad)
        templates.append(re.sub(rb'(LastRemoteHost = "\w+@)ap01', rb"\1<host>", ad))
    rng = random.Random(1)
    with path.open("wb") as file:
        for number in range(count):
            ad = templates[number % len(templates)].replace(b"<id>", b"%d" % (number + 1))
            ad = ad.replace(b"<host>", b"n%04d" % rng.randrange(2000))
            ad = ad.replace(b"user01", b"usr%03d" % rng.randrange(200))
            if shuffle:
                *lines, banner, _ = ad.split(b"\n")
                rng.shuffle(lines)
                ad = b"\n".join([*lines, banner, b""])
            file.write(ad.replace(b"1798187", b"%d" % (1_770_000 + number % 20_000)))


def reader_seconds(path: Path, count: int) -> float:
    re.purge()  # Each round compiles the patterns of its layouts, as a new process would.
    start = time.process_time()
    with path.open("rb") as file:
        ads_read = sum(1 for _ in files.read(file, path.name, ReadOptions("site", UTC, "ap01")))
    assert ads_read == count
    return time.process_time() - start


def condor_history_seconds(program: str, path: Path, count: int) -> float:
    start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    command = [program, "-file", str(path), "-af", *COLUMNS.split()]
    with tempfile.TemporaryFile() as output:
        subprocess.run(command, stdout=output, env=os.environ | {"CONDOR_CONFIG": "ONLY_ENV"}, check=True)
        output.seek(0)
        assert sum(1 for _ in output) == count
    return float(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ads", type=int, default=50_000)
    parser.add_argument("--condor-history", default="condor_history", help="if it is not on PATH")
    parser.add_argument("--shuffle", action="store_true", help="give each ad its own order of attributes")
    parser.add_argument("--write", type=Path, help="only write the history file, for other measurements")
    arguments = parser.parse_args()
    count = arguments.ads
    if arguments.write:
        write_history(arguments.write, count, arguments.shuffle)
        return
    if not shutil.which(arguments.condor_history):
        parser.error(f"{arguments.condor_history} is not found: put it on PATH, or give --condor-history")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "history"
        write_history(path, count, arguments.shuffle)
        ratios = []
        for _ in range(ROUNDS):
            ours = reader_seconds(path, count)
            theirs = condor_history_seconds(arguments.condor_history, path, count)
            ratios.append(theirs / ours)
            rates = f"reader {count / ours:,.0f}, condor_history {count / theirs:,.0f}"
            print(f"ads per CPU second: {rates}", file=sys.stderr)
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MiB", file=sys.stderr)
    print(f"ratio {statistics.median(ratios):.2f}")


if __name__ == "__main__":
    main()

"""How fast the reader turns sacct's output into records, beside sacct printing it.

    python benchmarks/read_sacct.py -- sacct -S 2025-01-01 -E 2026-01-02

The command gets the flags and columns that Gridtally recommends. Fails under twice sacct's rate.
"""

import argparse
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from zoneinfo import ZoneInfo

from gridtally_probe.reading import ReadOptions
from gridtally_probe.slurm import columns, files

TARGET_RATIO = 2


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--timezone", type=ZoneInfo, default="UTC", help="of the times that sacct prints")
    parser.add_argument("sacct", nargs="+", help="the command, with the period to print")
    arguments = parser.parse_args()
    command = [*arguments.sacct, "-a", "-X", "-D", "-P", "--noconvert", "-o", columns.CHARGEABLE]
    ratios = []
    for _ in range(arguments.runs):
        with tempfile.TemporaryFile() as output:
            began = time.monotonic()
            subprocess.run(command, stdout=output, check=True)
            printing = time.monotonic() - began
            output.seek(0)
            began, cpu_began = time.monotonic(), time.process_time()
            kinds = Counter(map(type, files.read(output, "sacct", ReadOptions("bench", arguments.timezone))))
            reading, cpu = time.monotonic() - began, time.process_time() - cpu_began
        ratios.append(printing / reading)
        counted = ", ".join(f"{count:,} {kind.__name__}" for kind, count in kinds.items())
        print(
            f"{counted}: sacct {printing:.1f} s, reader {reading:.1f} s, "
            f"{kinds.total() / cpu:,.0f} rows a CPU-second, {ratios[-1]:.1f}x",
            flush=True,
        )
    ratio, peak_mib = statistics.median(ratios), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"Median {ratio:.1f}x sacct's rate; the reader's peak memory was {peak_mib:.0f} MiB")
    return 0 if ratio >= TARGET_RATIO else 1


if __name__ == "__main__":
    sys.exit(main())

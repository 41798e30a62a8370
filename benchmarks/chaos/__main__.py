"""python -m benchmarks.chaos: exits with 1 unless the books are exact."""

import contextlib
import math
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from random import Random

import click

from benchmarks.chaos.embedded import Embedded
from benchmarks.chaos.namespaces import leave_the_hosts_mounts
from benchmarks.chaos.replicated import Replicated
from benchmarks.chaos.rig import StuckError
from benchmarks.chaos.streaming import Streaming
from benchmarks.chaos.trapped import SABOTAGES
from benchmarks.chaos.trial import plan, run_trial

MODES = {"embedded": Embedded, "streaming": Streaming, "replicated": Replicated}


@click.command(context_settings={"show_default": True})
@click.option("--mode", type=click.Choice(list(MODES)), default="streaming")
@click.option("--jobs", type=click.IntRange(100, 10**7), default=100_000)
@click.option("--faults", type=click.IntRange(2, 10_000), default=120)
@click.option("--minutes", type=float, default=math.inf, help="Inject no more faults after this long.")
@click.option("--seed", type=int, default=1)
@click.option("--sabotage", type=click.Choice(list(SABOTAGES)), help="Take away this safeguard.")
@click.option("--only", metavar="FAULT", multiple=True, help="Inject only these, and the change of rate.")
def main(mode, jobs, faults, minutes, seed, sabotage, only):
    """Book seeded jobs under faults, and compare the books with an independent calculation."""
    if mode == "embedded" and sabotage not in (None, "fsync"):
        raise click.UsageError(f"--sabotage {sabotage} changes the workers, and embedded mode has none")
    shares = MODES[mode].SHARES
    if set(only) - {*shares, "upgrade"} or only == ("upgrade",):
        raise click.UsageError(f"--only takes {', '.join(shares)}, and upgrade beside one of them")
    if mode == "replicated" and os.geteuid():
        raise click.UsageError("replicated mode needs root, for its namespaces and disks")
    with contextlib.suppress(PermissionError) if mode != "replicated" else contextlib.nullcontext():
        leave_the_hosts_mounts()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder = Path(tempfile.mkdtemp(prefix="gridtally-chaos-"))
    click.echo(f"Logs are in {folder}, which is kept if the run fails.")
    chosen = {fault: share for fault, share in shares.items() if fault in only or not only}
    planned = plan(chosen, faults, Random(seed), upgrade="upgrade" in only or not only)
    try:
        result = run_trial(MODES[mode], folder, jobs, planned, seed, click.echo, sabotage, minutes * 60)
    except (StuckError, subprocess.TimeoutExpired) as error:
        raise click.ClickException(str(error)) from error
    for fault in sorted(set(planned)):
        pause = f"{result.pauses[fault]:6.1f} s without an answer" if result.pauses else ""
        click.echo(f"{fault:24} {result.struck[fault]:4} struck {result.missed[fault]:4} missed {pause}")
    if result.pauses:
        click.echo(f"The longest pause in answers was {max(result.pauses.values()):.1f} s.")
    counts = ", ".join(f"{len(part):,} {name}" for name, part in result.books._asdict().items())
    click.echo(f"{result.struck.total()} faults struck. Compared {counts}.")
    by_kind = defaultdict(list)
    for kind, detail in result.problems:
        by_kind[kind].append(detail)
    for kind, details in by_kind.items():
        click.echo(f"FAILED: {len(details):,} x {kind}, such as {details[0]}")
    if by_kind:
        sys.exit(1)
    click.echo("The books are exact, and identical after a rebuild.")
    shutil.rmtree(folder)


main()

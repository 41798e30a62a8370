"""python -m benchmarks.chaos: exits with 1 unless the books are exact."""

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
from benchmarks.chaos.rig import StuckError
from benchmarks.chaos.streaming import Streaming
from benchmarks.chaos.trapped import SABOTAGES
from benchmarks.chaos.trial import plan, run_trial

MODES = {"streaming": Streaming, "embedded": Embedded}


@click.command(context_settings={"show_default": True})
@click.option("--mode", type=click.Choice(list(MODES)), default="streaming")
@click.option("--jobs", type=click.IntRange(100, 10**7), default=1_000_000)
@click.option("--faults", type=click.IntRange(1, 10_000), default=120)
@click.option("--seed", type=int, default=1)
@click.option("--sabotage", type=click.Choice(list(SABOTAGES)), help="Take this from the workers.")
@click.option("--only", metavar="FAULT", help="Inject no other kind, besides the change of rate.")
def main(mode, jobs, faults, seed, sabotage, only):
    """Book seeded jobs under faults, and compare the books with an independent calculation."""
    if sabotage and mode != "streaming":
        raise click.UsageError("--sabotage changes the workers, which only streaming mode has")
    shares = MODES[mode].SHARES
    if only and only not in shares:
        raise click.UsageError(f"--only takes one of {', '.join(shares)}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder = Path(tempfile.mkdtemp(prefix="gridtally-chaos-"))
    click.echo(f"Logs are in {folder}, which is kept if the run fails.")
    planned = plan({only: 1} if only else shares, faults, Random(seed))
    options = {"sabotage": sabotage} if sabotage else {}
    try:
        result = run_trial(MODES[mode], folder, jobs, planned, seed, click.echo, **options)
    except (StuckError, subprocess.TimeoutExpired) as error:
        raise click.ClickException(str(error)) from error
    for fault in sorted(set(planned)):
        click.echo(f"{fault:22} {result.struck[fault]:4} struck {result.missed[fault]:4} missed")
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

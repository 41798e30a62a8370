"""Fuzzes every parser in turn with atheris, which steers the damage towards code that has not yet run."""

import logging
import os
import sys
import tempfile
from pathlib import Path

import click

from labs.fuzz.trials import JUNK, run_trial
from labs.roots import CHECKOUT

PARSERS = (
    *(
        f"probes/gridtally_probe/{name}.py"
        for name in ("slurm/*", "htcondor/*", "storage/*", "spool", "hostlists")
    ),
    "services/gridtally/exchange/feeds/incoming/*.py",
    "services/gridtally/people/registry/rules/s*.py",
    "services/gridtally/operations/backups/service/archives.py",
)


def load_targets():
    import atheris

    def modules(*patterns):
        paths = (path.relative_to(CHECKOUT) for pattern in patterns for path in CHECKOUT.glob(pattern))
        return {".".join(path.with_suffix("").parts[1:]).removesuffix(".__init__") for path in paths}

    # Naming a module would include its whole package, and make every trial several times slower.
    others = modules("services/*/*/**/*.py", "services/*/[!_]*.py", "probes/*/[!_]*.py") - modules(*PARSERS)
    with atheris.instrument_imports(include=["gridtally", "gridtally_probe"], exclude=others):
        from labs.fuzz.targets import TARGETS
    return TARGETS


def fuzz(name, target, seconds, folder, scratch):
    """Runs in a process of its own, which libFuzzer ends when it has saved an input that fails."""
    import atheris

    for number, seed in enumerate(target.seeds):
        (scratch / "corpus" / str(number)).write_bytes(seed)
    words = ("".join(f"\\x{byte:02x}" for byte in word) for word in JUNK if len(word) <= 64)
    (scratch / "words").write_text("".join(f'"{word}"\n' for word in words))
    trials, deadline = 0, sum(os.times()[:4]) + seconds

    def trial(data):
        nonlocal trials
        trials += 1
        run_trial(target, data)
        if sum(os.times()[:4]) > deadline:
            click.echo(f"{name}: {trials:,} inputs, no fault")
            os._exit(0)

    options = [f"-artifact_prefix={folder}/{name}.", f"-dict={scratch}/words", "-rss_limit_mb=1500"]
    options.append("-report_slow_units=1000")  # It counts elapsed time, and `run_trial` CPU time.
    atheris.Setup([name, *options, f"{scratch}/corpus"], trial)
    atheris.Fuzz()


@click.command(help=f"{__doc__} Install it first: pip install atheris.")
@click.argument("names", nargs=-1)
@click.option("--seconds", default=10.0, show_default=True, help="The CPU time for each parser.")
@click.option(
    "--folder", type=Path, default=Path(tempfile.gettempdir(), "gridtally-fuzz"), help="For failing inputs."
)
@click.option("--replay", type=click.Path(exists=True, path_type=Path), help="Run one failing input again.")
def main(names, seconds, folder, replay):
    logging.disable()
    if replay:
        from labs.fuzz.targets import TARGETS

        return run_trial(TARGETS[replay.stem](), replay.read_bytes())
    folder.mkdir(exist_ok=True)
    targets, failed = load_targets(), []
    for name in names or targets:
        with tempfile.TemporaryDirectory() as scratch, (folder / f"{name}.log").open("w") as log:
            Path(scratch, "corpus").mkdir()
            if not (child := os.fork()):
                os.dup2(log.fileno(), sys.stderr.fileno())
                fuzz(name, targets[name](), seconds, folder, Path(scratch))
            if os.waitpid(child, 0)[1]:
                failed.append(name)
                click.echo(f"{name}: FAILED; see {log.name}")
    sys.exit(bool(failed))


main()

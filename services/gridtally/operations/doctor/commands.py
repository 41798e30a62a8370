"""Defines `gridtally doctor`."""

import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import click

from gridtally.cli.installation import Installation, data_folder
from gridtally.cli.output import output_option, row_of, say, show
from gridtally.operations.doctor.rules import clock_finding, guarded, judged
from gridtally.values.amounts import count
from gridtally_probe import __version__
from gridtally_probe.wire.doctor_pb2 import ExamineRequest, ExamineResponse, Finding

TIMEOUT_SECONDS = 120
COLUMNS = ("status", "subject", "detail", "remedy")


@click.command()
@click.option(
    "--probe-settings",
    metavar="FILE",
    multiple=True,
    help="Also check the scheduler that this probe reads.  [default: this host's probe, if it has one]",
)
@click.option(
    "--backup-days",
    type=click.IntRange(1, 10_000),
    default=7,
    show_default=True,
    help="An older backup is a fault.",
)
@output_option
def doctor(
    installation: Installation, probe_settings: tuple[str, ...], backup_days: int, output: str
) -> None:
    """Check the installation, and say what to do about each finding.

    It checks versions, rights, secrets, clocks, probes, schedulers, alerts, feeds, replication and backups.
    It changes nothing in the books, and leaves their figures to `gridtally verify`. The exit status is 1 for
    a fault, and 0 for warnings. It checks the server's rights with --server, and otherwise yours. So check a
    scheduler as its probe's user.
    """
    from gridtally_probe.settings import DEFAULT_PATH

    # Every other command creates the home, and closes it to other users.
    given_home = installation.given_home
    installation.home = Path(given_home).expanduser() if given_home else data_folder() / "gridtally"
    request, findings = ExamineRequest(backup_days=backup_days), list[Finding]()
    for path in probe_settings or [DEFAULT_PATH] * Path(DEFAULT_PATH).exists():
        findings += guarded(
            "probe", _check_probe(path, request), "Mend that, and run this as the probe's user."
        )
    findings += guarded("settings", _check_service(installation, request), "Correct the file, or its rights.")
    if output == "table":
        _print_table(findings)
    else:
        show((row_of(finding, COLUMNS) for finding in findings), COLUMNS, output)
    sys.exit(1 if any(finding.status == "fault" for finding in findings) else 0)


def _check_probe(path: str, request: ExamineRequest) -> Iterator[Finding]:
    from gridtally.operations.doctor.service.schedulers import check_scheduler
    from gridtally_probe.settings import load

    probe = load(path)
    request.sources.append(f"{probe.site}/{probe.cluster}")
    yield from check_scheduler(probe)


def _check_service(installation: Installation, request: ExamineRequest) -> Iterator[Finding]:
    if address := installation.address:
        remedy = "Start it, or correct --server and the token, which must be an operator's. For a stack, see "
        yield from guarded(
            "server", _ask_server(installation, address, request), f"{remedy}`gridtally stack status`."
        )
    elif installation.stack_in_use.exists() and not installation.settings.kafka:
        yield judged(
            "server", False, "the stack that has this home's books is down", "Run `gridtally stack up`."
        )
    else:
        from gridtally.operations.doctor.service.examination import check_service

        yield from check_service(installation.home, installation.settings, request)


def _ask_server(installation: Installation, address: str, request: ExamineRequest) -> Iterator[Finding]:
    asked = time.time()
    response = installation.client.call(request, ExamineResponse, TIMEOUT_SECONDS)
    yield clock_finding(
        f"the server at {address}", response.start_time, response.end_time, asked, time.time()
    )
    detail = f"the server is {response.version}, and this command {__version__}"
    yield judged("server", response.version == __version__, detail, "Install one version on both.", "warning")
    yield from response.findings


def _print_table(findings: list[Finding]) -> None:
    """A remedy has a line of its own, because it is too long for a column."""
    width = max(len(finding.subject) for finding in findings)
    for finding in findings:
        status = finding.status if finding.status == "ok" else finding.status.upper()
        say(f"{status:9}  {finding.subject:{width}}  {finding.detail}")
        if finding.remedy:
            say(f"{'':{width + 13}}-> {finding.remedy}")
    counts = Counter(finding.status for finding in findings)
    say(f"{count(counts['fault'], 'fault')} and {count(counts['warning'], 'warning')}.")

"""`gridtally replay`."""

import math
from contextlib import closing

import click

from gridtally.cli.context import Installation, pass_installation
from gridtally.cli.output import iso_time, output_option, show
from gridtally_probe.errors import GridtallyError, InputError

COLUMNS = ["accepted", "repeated", "set_aside", "left_out"]


@click.command()
@output_option
@pass_installation
def replay(installation: Installation, output: str) -> None:
    """After a restore, book the probes' reports that Kafka still has.

    It reaches back `kafka.replay_days`, and fails if the backup is older. Jobs that the books have count
    once. Imports are left out: repeat those that came after the backup.
    """
    if not installation.remote and installation.address:
        installation.settings_file = str(installation.home / "stack" / "settings.yaml")
    kafka = installation.settings.kafka
    if not kafka or installation.remote:
        raise InputError(
            "a replay needs a home whose stack is up, or whose settings have `kafka` and `opensearch`, "
            "and no --server"
        )
    from gridtally.books.restoring import restored_backup_time
    from gridtally.streams.replay import replay

    with closing(installation.open_service()) as service:
        counts, since = replay(service.books, kafka)
        backup_time = restored_backup_time(service.books.store)
    show([{name: counts[name] for name in COLUMNS}], COLUMNS, output)
    if 0 < backup_time < since:
        kept = "holds nothing" if since == math.inf else f"reaches back only to {iso_time(int(since))}"
        raise GridtallyError(
            f"the backup is of {iso_time(backup_time)}, but Kafka {kept}, so jobs may be missing. "
            "Import the schedulers' files for the time between; jobs that the books have count once"
        )

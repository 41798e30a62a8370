"""`gridtally replay`."""

from contextlib import closing

import click

from gridtally.cli.context import Installation, pass_installation
from gridtally.cli.output import output_option, show
from gridtally_probe.errors import InputError

COLUMNS = ["accepted", "repeated", "set_aside", "left_out"]


@click.command()
@output_option
@pass_installation
def replay(installation: Installation, output: str) -> None:
    """After a restore, book the probes' reports that Kafka still has.

    It reaches back `kafka.replay_days`. Jobs that the books have count once. Imports are left out:
    repeat those that came after the backup.
    """
    kafka = installation.settings.kafka
    if not kafka or installation.remote:
        raise InputError(
            "a replay needs a home whose settings have `kafka` and `opensearch`, and no --server"
        )
    from gridtally.streams.replay import replay

    with closing(installation.open_service()) as service:
        counts = replay(service.books, kafka)
    show([{name: counts[name] for name in COLUMNS}], COLUMNS, output)

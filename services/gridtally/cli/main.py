"""The `gridtally` command. Each subcommand's module is loaded only when it is used."""

import importlib

import click

from gridtally.cli.context import Program, installation_options
from gridtally_probe import __version__

# Heading -> command -> "module:attribute" under gridtally.cli.
COMMANDS = {
    "Getting started": {
        "demo": "demo:demo",
        "apply": "decisions:apply",
        "import": "importing:import_files",
    },
    "Reports": {
        "balance": "allocations:balance",
        "usage": "reports:usage",
        "jobs": "reports:jobs",
        "explain": "reports:explain",
        "quote": "quote:quote",
        "alerts": "allocations:alerts",
        "statement": "allocations:statement",
        "sources": "care:sources",
    },
    "The bank": {
        "grant": "grants:grant",
        "refund": "corrections:refund",
        "move": "corrections:move",
        "invoice": "invoices:invoice",
        "close": "invoices:close",
        "registry": "registry:registry",
        "notifications": "notifications:notifications",
    },
    "Other centres": {
        "peers": "federation:peers",
        "export": "feeds:export",
    },
    "The schedulers": {
        "enforce": "enforcement:enforce",
        "submit-checks": "submit_checks:submit_checks",
        "fairshare": "fairshare:fairshare",
        "priority": "priority:priority",
        "sharing": "sharing:sharing",
        "elastic": "elastic:elastic",
        "campaign": "campaigns:campaign",
    },
    "Care of the books": {
        "journal": "care:journal",
        "imports": "care:imports",
        "void": "corrections:void",
        "rejects": "rejects:rejects",
        "verify": "care:verify",
        "sweep": "care:sweep",
        "backup": "backups:backup",
        "restore": "backups:restore",
        "replay": "replay:replay",
        "person": "persons:person",
    },
    "Services": {
        "serve": "services:serve",
        "worker": "services:worker",
        "stack": "stack:stack",
        "token": "tokens:token",
        "login": "portal:login",
        "dashboards": "dashboards:dashboards",
    },
}
_PLACES = {name: place for section in COMMANDS.values() for name, place in section.items()}


class _Gridtally(Program, click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_PLACES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in _PLACES and cmd_name not in self.commands:
            module, _, attribute = _PLACES[cmd_name].partition(":")
            command = getattr(importlib.import_module(f"gridtally.cli.{module}"), attribute)
            _add_installation_options(command)
            self.add_command(command, cmd_name)
        return self.commands.get(cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, section in COMMANDS.items():
            commands = {name: self.get_command(ctx, name) for name in section}
            with formatter.section(heading):
                formatter.write_dl(
                    [(name, each.get_short_help_str(66)) for name, each in commands.items() if each]
                )


def _add_installation_options(command: click.Command) -> None:
    command.params += installation_options()
    for each in command.commands.values() if isinstance(command, click.Group) else ():
        _add_installation_options(each)


@click.group(
    cls=_Gridtally, params=installation_options(), context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(__version__, prog_name="gridtally")
def main() -> None:
    """Accounting for computing centres: Slurm and HTCondor jobs in, explained charges out."""

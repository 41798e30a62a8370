"""The `gridtally` command. A subcommand's module is loaded only when it is used."""

import inspect

import click

from gridtally.app.features import FEATURES
from gridtally.app.startup import CommandContext
from gridtally.cli.installation import Program, installation_options, pass_installation
from gridtally_probe import __version__

FIRST_COMMANDS = ("demo", "apply", "import")
HEADINGS = {
    "reports": "Reports",
    "bank": "The bank",
    "exchange": "Usage in and out",
    "people": "People",
    "scheduling": "The schedulers",
    "operations": "Operations",
}
"""The help lists each subject's commands under a heading."""
_OWNERS = {name: feature for feature in FEATURES for name in feature.commands.split()}


class _Gridtally(Program, click.Group):
    context_class = CommandContext

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_OWNERS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in _OWNERS and cmd_name not in self.commands:
            command = _load_command(cmd_name)
            _add_installation_options(command)
            self.add_command(command)
        return self.commands.get(cmd_name)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _OWNERS and not args[0].startswith("-") and not ctx.resilient_parsing:
            from gridtally.values.models import suggestion  # It loads pydantic.

            ctx.fail(f"there is no command {args[0]!r}{suggestion(args[0], list(_OWNERS))}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections = {"Getting started": list(FIRST_COMMANDS)}
        for name, feature in _OWNERS.items():
            if name not in FIRST_COMMANDS:
                sections.setdefault(HEADINGS[feature.folder.partition(".")[0]], []).append(name)
        for heading, names in sections.items():
            with formatter.section(heading):
                formatter.write_dl([(name, _first_sentence(_load_command(name))) for name in names])


def _load_command(name: str) -> click.Command:
    """A command is in its feature's `commands.py`, unless it has a `NAME_commands.py` of its own."""
    feature, own_file = _OWNERS[name], f"{name}_commands"
    module = feature.load(own_file if feature.has(own_file) else "commands")
    return next(
        value for value in vars(module).values() if isinstance(value, click.Command) and value.name == name
    )


def _first_sentence(command: click.Command) -> str:
    """Left to itself, click cuts the sentence off at the end of the line."""
    return command.get_short_help_str(limit=1000)


def _add_installation_options(command: click.Command) -> None:
    """Adds --home and the like, and passes the result to a command that has an `installation` parameter."""
    command.params += installation_options()
    if command.callback and "installation" in inspect.signature(command.callback).parameters:
        command.callback = pass_installation(command.callback)
    for subcommand in command.commands.values() if isinstance(command, click.Group) else ():
        subcommand.short_help = _first_sentence(subcommand)
        _add_installation_options(subcommand)


@click.group(
    "gridtally",
    cls=_Gridtally,
    params=installation_options(),
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="gridtally")
def main() -> None:
    """Accounting for computing centres: Slurm and HTCondor jobs in, explained charges out."""

"""Puts an installation together from the frames and the features.

Each function imports what it needs itself, so that a command that only asks a server loads none of it.
"""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gridtally.app.features import FEATURES
from gridtally.cli.installation import Installation
from gridtally.cli.output import Reporter
from gridtally.features import load_all

if TYPE_CHECKING:
    from gridtally.api.service import Service
    from gridtally.ledger.books import Books
    from gridtally.ledger.context import Caller
    from gridtally.ledger.store import Store
    from gridtally.settings import Settings


class CommandContext(click.Context):
    """Gives each run of a program its own `Installation`, and closes it at the end."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.obj = Installation(load_settings, open_service)
        self.call_on_close(self.obj.close)


@cache
def settings_model() -> type[Settings]:
    """Returns the model of `settings.yaml`: the common settings, and every feature's sections."""
    from pydantic import create_model

    from gridtally.settings import Settings

    sections: dict[str, Any] = {
        key: (model | None, None)
        for module in load_all(FEATURES, "settings")
        for key, model in module.SECTIONS.items()
    }
    return create_model("Settings", __base__=Settings, **sections)


def load_settings(path: Path) -> Settings:
    from gridtally.values.models import parse_yaml

    return parse_yaml(settings_model(), path.read_bytes(), str(path))


def open_books(store: Store) -> Books:
    from gridtally.bank.alerts import service as alerts
    from gridtally.ledger.books import Books

    return Books(store, alerts)


def open_service(
    home: Path, settings: Settings, reporter: Reporter | None = None, *, upgrade: bool = True
) -> Service:
    """Opens a home's books. Those of an earlier format are upgraded first, or else stay unavailable."""
    from gridtally.api.service import Service
    from gridtally.stores.opening import open_store, upgrade_is_due

    if upgrade and upgrade_is_due(home, settings):
        from gridtally.operations.upgrades.service import upgrade_if_due

        upgrade_if_due(home, settings, reporter or Reporter())
    return Service(open_books(open_store(home, settings)), settings, home, FEATURES, _identify_caller)


def _identify_caller(service: Service, admin_token: str, authorization: str) -> Caller:
    from gridtally.people.access.service import identify_caller

    return identify_caller(service, admin_token, authorization)

"""What the frames know of a feature: its folder, and the names of its commands and RPCs.

`app/features.py` lists the features. A feature's files are imported only when they are needed.
"""

from collections.abc import Iterable
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import NamedTuple


class Feature(NamedTuple):
    folder: str
    """Its package below `gridtally`, such as `bank.invoices`."""
    commands: str = ""
    """Its subcommands of `gridtally`, separated by spaces."""
    rpcs: str = ""
    """The RPCs that it answers, separated by spaces. A service's name stands for all of its RPCs."""

    def load(self, file: str) -> ModuleType:
        return import_module(f"gridtally.{self.folder}.{file}")

    def has(self, file: str) -> bool:
        return find_spec(f"gridtally.{self.folder}.{file}") is not None


def load_all(features: Iterable[Feature], file: str) -> list[ModuleType]:
    """Imports the file with this name, such as `pages`, from every feature that has one."""
    return [feature.load(file) for feature in features if feature.has(file)]

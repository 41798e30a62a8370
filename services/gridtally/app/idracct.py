"""The programs `idracct` and `idrproj`."""

from gridtally.app.startup import CommandContext
from gridtally.reports.idracct.commands import idracct, idrproj

idracct.context_class = idrproj.context_class = CommandContext

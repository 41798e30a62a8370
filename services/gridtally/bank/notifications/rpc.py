"""Auditors may see what became of each alert."""

from gridtally.api.routing import AUDITORS, Route
from gridtally.bank.notifications.service import outbox

ROUTES = {"ListNotifications": Route(outbox.list_notifications, AUDITORS)}

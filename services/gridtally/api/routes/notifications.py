"""NotificationService."""

from gridtally.api.routes import AUDITORS, Route
from gridtally.books import outbox

ROUTES = {"ListNotifications": Route(outbox.list_notifications, AUDITORS)}

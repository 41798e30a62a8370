"""The `notifications` section."""

from gridtally.core.forms import Form


class NotificationSettings(Form):
    pass

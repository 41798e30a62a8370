"""The `monitoring` section."""

from gridtally.core.forms import Form


class MonitoringSettings(Form):
    pass

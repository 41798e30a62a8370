"""The `portal` section."""

from gridtally.core.forms import Form


class PortalSettings(Form):
    pass

"""The `federation` section."""

from gridtally.core.forms import Form


class FederationSettings(Form):
    pass

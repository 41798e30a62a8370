"""The `registry` section."""

from gridtally.core.forms import Form


class RegistrySettings(Form):
    pass

"""The `htcondor` section."""

from gridtally.core.forms import Form


class HTCondorControlSettings(Form):
    pass

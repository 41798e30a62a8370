"""The `slurm` section."""

from gridtally.core.forms import Form


class SlurmControlSettings(Form):
    pass

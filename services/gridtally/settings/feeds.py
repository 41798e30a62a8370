"""The `feeds` section."""

from gridtally.core.forms import Form


class FeedSettings(Form):
    pass

"""The journal entry that closes a month."""

from typing import Literal

from gridtally.core.forms import Form


class Closed(Form):
    kind: Literal["close"] = "close"
    month: str

    def summary(self) -> str:
        return f"close of {self.month}"

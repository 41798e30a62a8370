"""The journal's entries for what a project asks for. An approval is the grant or the refund itself."""

from decimal import Decimal
from typing import Literal

from gridtally.values.amounts import TIB_HOURS, amount_text, hours_to_millis
from gridtally.values.models import StrictModel
from gridtally.values.parsing import Date, number_text


class Requested(StrictModel):
    """The entry's number is the request's number, and its reason is the leader's case."""

    kind: Literal["request"] = "request"
    project: str
    topic: Literal["hours", "time", "dispute"]
    category: str = ""
    unit: str = "h"
    hours: Decimal | None = None
    until: Date | None = None
    job_id: str = ""
    runs: tuple[str, ...] = ()
    percent: Decimal | None = None

    @property
    def wish(self) -> str:
        if self.percent is not None:
            return f"a refund of {number_text(self.percent)}% of job {self.job_id}"
        if self.hours is None:
            return f"time until {self.until} to use its {self.category} hours"
        in_hours = f"{self.hours.normalize():,f} h"
        amount = amount_text(hours_to_millis(self.hours), self.unit) if self.unit == TIB_HOURS else in_hours
        return f"{amount} more of {self.category}" + (f" until {self.until}" if self.until else "")

    def summary(self) -> str:
        return f"{self.project} asks for {self.wish}"


class RequestClosed(StrictModel):
    """A request ends without changing any hours. It is approved so if it had been met already."""

    kind: Literal["answer"] = "answer"
    project: str
    request: int
    state: Literal["approved", "declined", "withdrawn"]

    def summary(self) -> str:
        needless = ", with nothing left to refund" if self.state == "approved" else ""
        return f"request {self.request} of {self.project} {self.state}{needless}"


class MayApprove(StrictModel):
    """This is a base of the entries that can meet a request, so that no approval is without its hours."""

    request: int | None = None

    def with_approval(self, summary: str) -> str:
        return f"request {self.request} approved: {summary}" if self.request else summary

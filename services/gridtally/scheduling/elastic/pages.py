"""The portal's Campaigns page: how far each campaign has come, and how many more jobs it needs."""

from collections.abc import Sequence
from datetime import date, timedelta
from itertools import accumulate

from gridtally.api.routing import AUDITORS, MEMBERS
from gridtally.web.charts import Chart, ChartSeries, lines
from gridtally.web.listings import Field, figure, share, stored_listing, text
from gridtally.web.page import Page, Visit
from gridtally.web.tables import Badge, Tone
from gridtally_probe.wire import elastic_pb2 as wire

PAGE = Page("Campaigns", order=70, roles=MEMBERS, section="Scheduling")
MAX_POINTS = 120
TONES: dict[str, Tone] = {"complete": "good"}


@PAGE.route("/campaigns")
def campaigns(visit: Visit) -> str:
    request = wire.ListCampaignsRequest(name=visit.text("name"), projects=visit.names("project"))
    campaign = visit.ask(request, wire.ListCampaignsResponse).campaigns[0] if request.name else None

    def read(_: str, token: str, size: int) -> tuple[Sequence[wire.CampaignStatus], str]:
        if campaign:
            return [campaign], ""
        request.page_token, request.page_size = token, size
        answer = visit.ask(request, wire.ListCampaignsResponse)
        return answer.campaigns, answer.next_page_token

    fields: list[Field[wire.CampaignStatus]] = [
        text("Campaign", lambda row: row.name, lambda row: visit.url(name=row.name, project=None)),
        text("Project", lambda row: row.project),
        Field("State", lambda row: row.state, lambda row: Badge(row.state, TONES.get(row.state, "plain"))),
        share("Done", lambda row: row.produced_events / row.target_events),
        figure("Produced", lambda row: row.produced_events),
        figure("Target", lambda row: row.target_events),
        figure("Jobs under way", lambda row: row.jobs_under_way),
        figure("Jobs to submit", lambda row: row.jobs_to_submit),
    ]
    whose = "" if visit.caller.role in AUDITORS else " in your projects"
    empty = f"No campaign{whose}. A project's leader sets one up with `gridtally campaign create`."
    return visit.render(
        "campaigns.html",
        campaign=campaign,
        chart=_chart(campaign) if campaign and campaign.events_by_date else None,
        table=stored_listing(visit, "Campaigns", fields, read, empty=empty, total=None),
    )


def _chart(campaign: wire.CampaignStatus) -> Chart:
    """Charts the events produced, from the day before the first report to the day of the last."""
    events = {date.fromisoformat(day): produced for day, produced in campaign.events_by_date.items()}
    first = min(events) - timedelta(1)
    days = [first + timedelta(step) for step in range((max(events) - first).days + 1)]
    points = list(zip(days, accumulate(events.get(day, 0) for day in days), strict=True))
    points = points[:: -(len(points) // MAX_POINTS + 1)][::-1]
    series = [
        ChartSeries("Produced", [total for _, total in points]),
        ChartSeries("Target", [campaign.target_events] * len(points), "guide"),
    ]
    return lines("Produced so far", "events", "Day", [day.isoformat() for day, _ in points], series)

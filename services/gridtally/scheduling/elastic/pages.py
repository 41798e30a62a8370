"""The portal's Campaigns page: how far each campaign has come, and how many more jobs it needs."""

from datetime import date, timedelta
from itertools import accumulate

from gridtally.api.routing import MEMBERS
from gridtally.web.charts import Chart, ChartSeries, lines
from gridtally.web.formatting import number, percent
from gridtally.web.page import Page, Visit
from gridtally.web.tables import Badge, Link, Meter, Number, Table, Tone
from gridtally_probe.wire import elastic_pb2 as wire

PAGE = Page("Campaigns", order=70, roles=MEMBERS)
ROWS = 50
MAX_POINTS = 120
TONES: dict[str, Tone] = {"complete": "good"}


@PAGE.route("/campaigns")
def campaigns(visit: Visit) -> str:
    name = visit.text("name")
    request = wire.ListCampaignsRequest(
        name=name, projects=visit.names("project"), page_size=ROWS, page_token=visit.text("after")
    )
    answer = visit.ask(request, wire.ListCampaignsResponse)
    campaign = answer.campaigns[0] if name else None
    return visit.render(
        "campaigns.html",
        campaign=campaign,
        chart=_chart(campaign) if campaign and campaign.events_by_date else None,
        table=_table(visit, answer),
        links=(
            Link("First", visit.url(after=None) if request.page_token else ""),
            Link("Next", visit.url(after=answer.next_page_token) if answer.next_page_token else ""),
        ),
    )


def _table(visit: Visit, answer: wire.ListCampaignsResponse) -> Table:
    minor = [Number(label, "number minor") for label in ("Produced", "Target", "Jobs under way")]
    figure_columns = [Number("Done"), *minor, Number("Jobs to submit")]
    rows = []
    for status in answer.campaigns:
        produced, target = status.produced_events, status.target_events
        link = Link(status.name, visit.url(name=status.name, project=None, after=None))
        state = Badge(status.state, TONES.get(status.state, "plain"))
        figures = map(number, (produced, target, status.jobs_under_way, status.jobs_to_submit))
        rows.append(
            [link, status.project, state, Meter(percent(produced, target), produced / target), *figures]
        )
    empty = "No campaign. A project's leader sets one up with `gridtally campaign create`."
    return Table(["Campaign", "Project", "State", *figure_columns], rows, empty)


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

"""The Operations page shows the sources, the pipeline's lag, the records set aside and the journal."""

from gridtally.api.routing import AUDITORS
from gridtally.web.page import Page, Visit
from gridtally.web.summaries import sources_table
from gridtally.web.tables import Column, Link, Number, Table
from gridtally_probe.wire import admin_pb2 as admin
from gridtally_probe.wire import portal_pb2 as wire

PAGE = Page("Operations", order=90, roles=AUDITORS, section="Administration")
ROWS = 25


@PAGE.route("/operations")
def operations(visit: Visit) -> str:
    pipeline = visit.ask(wire.GetPipelineRequest(), wire.GetPipelineResponse)
    page = visit.number("rejects", 1, 10**6)
    request = admin.ListRejectsRequest(page_size=ROWS, page_token=str((page - 1) * ROWS))
    rejects = visit.ask(request, admin.ListRejectsResponse)
    head = pipeline.journal_number
    last = min(visit.number("entry", max(head, 1), 10**10), head)
    before = max(last - ROWS, 0)
    entries = visit.ask(
        admin.ListJournalRequest(page_size=last - before, page_token=str(before)), admin.ListJournalResponse
    ).entries[::-1]
    return visit.render(
        "operations.html",
        pipeline=pipeline,
        sources=sources_table(visit, detailed=True),
        set_aside=f"{(page - 1) * ROWS + len(rejects.rejects):,}{'+' if rejects.next_page_token else ''}",
        rejects=Table(
            ["Source", *_prose("Place", "Reason")],
            [
                ["/".join(filter(None, (reject.site, reject.cluster))), reject.place, reject.reason]
                for reject in (stored.reject for stored in rejects.rejects)
            ],
            "None: every record that was read is charged, or is not a run.",
        ),
        reject_links=visit.pager("rejects", page, more=bool(rejects.next_page_token)),
        journal=Table(
            [Number("Entry"), Column("When", "minor"), Column("Who", "minor"), *_prose("What", "Why")],
            [[str(row.number), visit.moment(row.time), row.who, row.summary, row.reason] for row in entries],
            "Nothing has been decided yet. Start with `gridtally apply SITE.yaml`.",
        ),
        journal_links=(
            Link("Newer", visit.url(entry=last + ROWS) if last < head else ""),
            Link("Older", visit.url(entry=before) if before else ""),
        ),
    )


def _prose(*labels: str) -> list[Column]:
    return [Column(label, "prose") for label in labels]

"""The Operations page shows the sources, the pipeline's lag and the journal."""

import flask

from gridtally.api.client import pages
from gridtally.api.routing import AUDITORS
from gridtally.web.listings import Field, listing
from gridtally.web.page import Page, Visit
from gridtally.web.summaries import journal_fields, sources_table
from gridtally.web.tables import Link
from gridtally_probe.wire import admin_pb2 as admin
from gridtally_probe.wire import portal_pb2 as wire

PAGE = Page("Operations", order=90, roles=AUDITORS, section="Administration")


@PAGE.route("/operations")
def operations(visit: Visit) -> str:
    journal = pages(visit.client, admin.ListJournalRequest(page_size=10_000), admin.ListJournalResponse)
    entries = [entry for page in journal for entry in page.entries]
    fields: list[Field[admin.JournalEntry]] = [
        Field("Entry", lambda entry: entry.number, _entry_link, "number"),
        *journal_fields(visit, "What"),
    ]
    empty = "Nothing has been decided yet. Start with `gridtally apply SITE.yaml`."
    return visit.render(
        "operations.html",
        journal=listing(
            visit, "Journal", fields, entries, empty=empty, sort="-entry", key="journal", size=25
        ),
        sources=sources_table(visit, detailed=True),
        pipeline=visit.ask(wire.GetPipelineRequest(), wire.GetPipelineResponse),
        rejects=visit.ask(admin.ListRejectsRequest(page_size=1), admin.ListRejectsResponse),
    )


def _entry_link(entry: admin.JournalEntry) -> Link:
    return Link(str(entry.number), flask.url_for("journal_entry", number=entry.number))

"""The page of one journal entry, on which every form ends."""

import re

import flask

from gridtally.api.client import pages
from gridtally.api.routing import AUDITORS
from gridtally.web.page import Page, Visit
from gridtally_probe.errors import NotFoundError
from gridtally_probe.wire.admin_pb2 import ListJournalRequest, ListJournalResponse

PAGE = Page("", order=0, roles=AUDITORS | {"leader"})


@PAGE.route("/journal/<int(min=1, max=999999999999):number>")
def journal_entry(visit: Visit, number: int) -> str:
    project, back = visit.text("project"), visit.text("back")
    request = ListJournalRequest(project=project, number=0 if project else number, page_size=10_000)
    history = pages(visit.client, request, ListJournalResponse)
    if not (lines := [line for page in history for line in page.entries if line.number == number]):
        raise NotFoundError(f"the history of {project} has no entry {number}")
    is_own_page = re.fullmatch(rf"{re.escape(flask.request.script_root)}/\w[!-~]*", back)
    return visit.render("journal_entry.html", lines=lines, back=back if is_own_page else "")

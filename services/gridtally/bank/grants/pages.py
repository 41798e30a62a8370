"""The form with which an operator grants hours."""

import flask

from gridtally.api.routing import OPERATORS
from gridtally.web.forms import REASON, Form, Input, Values, category_input, form_route, project_link
from gridtally.web.page import Page, Visit
from gridtally_probe.wire import admin_pb2 as admin

PAGE = Page("", order=0, roles=OPERATORS)


@PAGE.offer("Grant hours", "project", "centre")
@form_route(PAGE, "/grant", OPERATORS)
def grant_hours(visit: Visit) -> Form:
    def request(values: Values) -> admin.AddGrantsRequest:
        terms = {name: text for name, text in values.items() if text and name != "reason"}
        return admin.AddGrantsRequest(grants=[admin.GrantFields(fields=terms)])

    inputs = [
        Input("project", "Project", required=True),
        category_input(visit.categories),
        Input("hours", "Hours", "For storage, write for example 120 TiB-months.", required=True),
        Input("from", "First day", "By default it is today.", "date"),
        Input("to", "Last day", "By default the hours end with the grants that they top up.", "date"),
        REASON,
    ]
    project = visit.text("project")
    return Form(
        "Grant hours", inputs, request, project_link(project).url if project else flask.url_for("operations")
    )

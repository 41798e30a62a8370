"""The form with which a leader or an operator caps a member's use."""

import flask

from gridtally.api.routing import OPERATORS
from gridtally.web.forms import OPTIONAL_REASON, Form, Input, Values, form_route, project_link
from gridtally.web.page import Page, Visit
from gridtally_probe.errors import InputError
from gridtally_probe.wire.restrictions_pb2 import CapMemberRequest

PAGE = Page("", order=0, roles=OPERATORS | {"leader"})


@form_route(PAGE, "/members/cap", PAGE.roles)
def cap_member(visit: Visit) -> Form:
    project, login = visit.text("project"), visit.text("login")

    def request(values: Values) -> CapMemberRequest:
        cap = CapMemberRequest(project=project, login=login, category=values["category"])
        if values["kind"] != "none":
            if not values["size"]:
                raise InputError("size: give a number, or choose to have no cap")
            setattr(cap, "hours" if values["kind"] == "hours" else "percent", values["size"])
        return cap

    kinds = {"percent": "A percentage of the hours granted", "hours": "A number of hours", "none": "No cap"}
    inputs = [
        Input("kind", "Cap", options=kinds),
        Input(
            "size", "Percent or hours", "What the member has used of the present grants counts against it."
        ),
        Input(
            "category", "Category", options={"": "Each of them"} | {name: name for name in visit.categories}
        ),
        OPTIONAL_REASON,
    ]
    back, facts = flask.url_for("members", project=project), [("Project", project_link(project))]
    return Form(f"Cap the use of {login}", inputs, request, back, project, facts)

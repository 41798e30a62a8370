"""Every change that the portal makes to the books is a form: fill in, preview, confirm, journal entry.

    @PAGE.offer("Suspend", "project")
    @form_route(PAGE, "/suspend", OPERATORS)
    def suspend(visit: Visit) -> Form:
        name = visit.text("project")
        return Form(f"Suspend {name}", [REASON], lambda values: SuspendProjectRequest(project=name), ...)

The preview is the RPC's dry run. It comes with an idempotency key, so confirming twice books once, and with
a digest, so the journal refuses a change that has come to differ from what was shown.
"""

import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import wraps
from typing import Any, Literal, NamedTuple

import flask
from flask.typing import ResponseReturnValue
from google.protobuf.message_factory import GetMessageClass

from gridtally.ledger.journal.decisions import MAX_REASON, OutdatedPreviewError
from gridtally.web import forgery
from gridtally.web.formatting import hours
from gridtally.web.page import Page, View, Visit
from gridtally.web.summaries import project_url
from gridtally.web.tables import Link, Number, Table
from gridtally_probe.errors import AccessError, InputError, NotFoundError
from gridtally_probe.rpc import method_for
from gridtally_probe.wire import admin_pb2 as admin
from gridtally_probe.wire.query_pb2 import ExplainJobRequest, ExplainJobResponse, Job

MAX_BODY_BYTES = 200_000
Values = Mapping[str, str]
Cards = Iterable[tuple[str, Table]]


class Input(NamedTuple):
    name: str
    """The URL's parameter of this name fills the input in. An error that starts with the name marks it."""
    label: str
    hint: str = ""
    kind: Literal["text", "date", "textarea", "checkbox"] = "text"
    required: bool = False
    options: Mapping[str, str] | None = None
    """These are the values to choose from, with their labels."""
    default: str = ""


REASON = Input("reason", "Reason", "It goes into the journal.", "textarea", required=True)
OPTIONAL_REASON = REASON._replace(required=False)


def effect_cards(visit: Visit, response: Any) -> Cards:
    """Shows the change in each project's hours, as the commands do."""
    if not (effects := response.outcome.effects):
        return []
    figures = {"granted_millis": "Granted", "charged_millis": "Charged", "refunded_millis": "Refunded"}
    changed = [name for name in figures if any(getattr(effect, name) for effect in effects)]
    rows = [
        [effect.project, effect.category, f"{effect.runs:,}" if effect.runs else ""]
        + [signed_hours(getattr(effect, name), visit.units.get(effect.category, "h")) for name in changed]
        for effect in effects
    ]
    columns = [Number("Runs"), *(Number(f"{figures[name]} hours") for name in changed)]
    return [("Effect", Table(["Project", "Category", *columns], rows))]


def signed_hours(millis: int, unit: str) -> str:
    return f"{'+' if millis > 0 else ''}{hours(millis, unit)}"


class Form(NamedTuple):
    title: str
    inputs: Sequence[Input]
    request: Callable[[Values], Any]
    """This makes the RPC's request, but for its decision."""
    back: str
    """The visitor goes on to this URL afterwards."""
    project: str = ""
    """A leader reads the journal entry in this project's history."""
    facts: Sequence[tuple[str, object]] = ()
    """These labelled cells say what the form is about."""
    preview: Callable[[Visit, Any], Cards] = effect_cards


def form_route(page: Page, path: str, roles: frozenset[str]) -> Callable[[Callable[[Visit], Form]], View]:
    """Serves a form. The function describes it at each step, so it must work after the change too."""

    def add(describe: Callable[[Visit], Form]) -> View:
        @wraps(describe)
        def view(visit: Visit) -> ResponseReturnValue:
            if flask.request.method != "POST":
                form = describe(visit)
                if form.project and not visit.may_act_for(form.project):
                    raise AccessError(f"you are not a leader of {form.project[:100]}")
                values = {field.name: visit.text(field.name) or field.default for field in form.inputs}
                return _Step(visit, form, values).page()
            flask.request.max_content_length = MAX_BODY_BYTES
            forgery.check(visit.caller)
            form, posted = describe(visit), flask.request.form
            values = {field.name: " ".join(posted.get(field.name, "").split()) for field in form.inputs}
            return _Step(visit, form, values).answer(posted)

        return page.route(path, roles, ("GET", "POST"))(view)

    return add


class _Step(NamedTuple):
    visit: Visit
    form: Form
    values: Values

    def answer(self, posted: Values) -> ResponseReturnValue:
        try:
            if posted.get("step") == "change":
                return self.page()
            self._check_inputs()
            if posted.get("step") != "confirm":
                return self._preview()
            key, digest = posted.get("key", ""), posted.get("digest", "")
            if not forgery.is_same(posted.get("seal", ""), self._seal(key, digest)):
                return self._preview("This is not what was previewed, so nothing was booked.")
            try:
                return self._confirm(key, digest)
            except OutdatedPreviewError:
                return self._preview("The books have changed since the preview, so nothing was booked.")
        except (InputError, NotFoundError, AccessError) as error:
            return self.page(403 if isinstance(error, AccessError) else 400, mistake=str(error))

    def _check_inputs(self) -> None:
        for field in self.form.inputs:
            if field.required and not self.values[field.name]:
                raise InputError(f"{field.name}: fill this in")
            if len(self.values[field.name]) > MAX_REASON:
                raise InputError(f"{field.name}: write at most {MAX_REASON:,} characters")

    def _send(self, **decision: Any) -> Any:
        request, login = self.form.request(self.values), self.visit.caller.login
        request.decision.CopyFrom(admin.Decision(reason=self.values.get("reason"), login=login, **decision))
        return self.visit.ask(request, GetMessageClass(method_for(request.DESCRIPTOR).output_type))

    def _seal(self, key: str, digest: str) -> str:
        subject = sorted(flask.request.args.items(multi=True))
        return forgery.seal(self.visit.caller, flask.request.path, subject, dict(self.values), key, digest)

    def _preview(self, surprise: str = "") -> flask.Response:
        response, key = self._send(dry_run=True), f"portal-{secrets.token_hex(12)}"
        if not (digest := response.outcome.digest):
            return self.page(409 if surprise else 200, response)
        confirmation = {**self.values, "key": key, "digest": digest, "seal": self._seal(key, digest)}
        return self.page(409 if surprise else 200, response, confirmation=confirmation, surprise=surprise)

    def _confirm(self, key: str, digest: str) -> ResponseReturnValue:
        response = self._send(
            idempotency_key=key, expected_digest=digest, arguments_digest=self._seal(key, digest)
        )
        if not (number := response.outcome.journal_number or response.outcome.repeated_number):
            return self.page(409, response)
        project = None if self.visit.caller.role == "operator" else self.form.project
        url = flask.url_for("journal_entry", number=number, project=project, back=self.form.back)
        # A leader who has just stepped down may no longer read the entry.
        is_readable = not project or self.visit.may_act_for(project)
        return flask.redirect(url if is_readable else f"{flask.request.script_root}/", 303)

    def page(
        self, status: int = 200, response: Any = None, mistake: str = "", **preview: Any
    ) -> flask.Response:
        name, _, cause = mistake.partition(": ")
        wrong = next((field for field in self.form.inputs if field.name == name), None)
        html = self.visit.render(
            "form.html",
            form=self.form,
            values=self.values,
            token=forgery.seal(self.visit.caller),
            mistake=f"{wrong.label}: {cause}" if wrong else mistake,
            wrong=wrong,
            outcome=response and response.outcome,
            warnings=getattr(response, "warnings", ()),
            cards=list(self.form.preview(self.visit, response)) if response else (),
            **{"confirmation": None, "surprise": ""} | preview,
        )
        return forgery.protected(flask.make_response(html, status))


def project_link(project: str) -> Link:
    return Link(project, project_url(project))


def category_input(categories: Iterable[str], **how: Any) -> Input:
    return Input("category", "Category", options={name: name for name in categories}, **how)


def words(text: str) -> list[str]:
    """Splits a typed list of names."""
    return text.replace(",", " ").replace(";", " ").split()


def job_facts(visit: Visit, job_id: str) -> tuple[Job, list[tuple[str, object]]]:
    job = visit.ask(ExplainJobRequest(job_id=job_id), ExplainJobResponse).explanations[0].job
    charged, refunded = (
        ", ".join(
            f"{hours(millis)} h of {category}" for category, millis in sorted(amounts.items()) if millis
        )
        for amounts in (job.charged_millis, job.refunded_millis)
    )
    whose = [("Project", job.price.project), ("User", job.record.user)]
    return job, [
        *whose,
        ("Started", visit.moment(job.start_time)),
        ("Charged", charged),
        ("Refunded", refunded),
    ]

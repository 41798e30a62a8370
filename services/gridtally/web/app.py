"""The Flask application: its routes, the one check in front of them all, and its error pages."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import urlsplit
from wsgiref.types import StartResponse, WSGIEnvironment

import flask
import jinja2
from flask import g, request
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException

from gridtally.api.service import Service
from gridtally.ledger.context import Caller
from gridtally.ledger.pricing.repricing import RepricingError
from gridtally.web import formatting
from gridtally.web.page import PERIODS, Page, View, Visit, all_pages
from gridtally.web.parameters import FilterError
from gridtally.web.tables import is_long
from gridtally_probe import __version__, errors

PUBLIC = frozenset({"static", "sign_in", "sign_out"})
"""These endpoints need no session. Any other gets its roles from a Page, or is refused to everyone."""
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_ERROR_PAGES = (
    (errors.InputError, 400, "That cannot be shown"),
    (errors.NotFoundError, 404, "Not found"),
    (errors.AccessError, 403, "Not yours to see"),
    (RepricingError, 503, "Prices are changing"),
    (errors.UnavailableError, 503, "The books cannot be reached"),
    (errors.GridtallyError, 500, "The books have a problem"),
)


class Gate(Protocol):
    """The portal asks this who each request comes from."""

    def check_host(self) -> None: ...

    def caller(self) -> Caller: ...

    def vouched(self) -> Caller | None: ...

    def sign_in(self) -> ResponseReturnValue: ...

    def sign_out(self) -> ResponseReturnValue: ...


def create_app(service: Service, gate: Gate, url: str) -> flask.Flask:
    """`url` is where browsers reach the portal."""
    app, pages = flask.Flask("gridtally.web"), all_pages(service.features)
    folders = ["web", *(feature.folder.replace(".", "/") for feature in service.features)]
    app.jinja_loader = jinja2.FileSystemLoader(
        [Path(__file__).parents[1] / name / "templates" for name in folders]
    )
    app.jinja_options = {"undefined": jinja2.StrictUndefined, "trim_blocks": True, "lstrip_blocks": True}
    app.jinja_env.autoescape = True
    app.jinja_env.filters.update(formatting.FILTERS)
    app.jinja_env.tests["long"] = is_long
    app.jinja_env.globals.update(version=__version__, period_lengths=PERIODS)
    app.config["SEND_FILE_MAX_AGE_DEFAULT"] = 3600
    app.config["PORTAL_URL"] = url
    app.url_map.merge_slashes = False
    app.add_url_rule("/sign-in", view_func=gate.sign_in)
    app.add_url_rule("/sign-out", view_func=gate.sign_out, methods=["POST"])
    rules: dict[str | None, tuple[Page, frozenset[str]]] = {}
    for page in pages:
        for path, view, roles, methods in page.routes:
            app.add_url_rule(path, view.__name__, partial(_show, view), methods=methods)
            rules[view.__name__] = page, roles
    app.extensions["roles"] = {endpoint: roles for endpoint, (_, roles) in rules.items()}
    app.extensions["offers"] = [offer for page in pages for offer in page.offers]

    @app.before_request
    def admit() -> None:
        gate.check_host()
        if request.endpoint in PUBLIC:
            return
        caller = gate.caller()
        g.visit = Visit(service, caller)
        g.page, roles = rules.get(request.endpoint, (None, frozenset()))
        if not request.routing_exception and caller.role not in roles:
            raise errors.AccessError(f"this page is not for the role {caller.role}")

    @app.context_processor
    def frame() -> dict[str, Any]:
        visit = g.get("visit")
        return {
            "visit": visit,
            "problem": g.get("problem"),
            "current_page": g.get("page"),
            "navigation": [
                page for page in pages if page.label and visit and visit.caller.role in page.roles
            ],
            "can_sign_out": visit and not gate.vouched(),
        }

    app.after_request(_add_security_headers)
    app.register_error_handler(errors.GridtallyError, _error_page)
    app.register_error_handler(HTTPException, _http_error_page)
    if prefix := urlsplit(url).path:
        _mount(app, prefix)
    return app


def _show(view: View, /, **variables: str) -> ResponseReturnValue:
    try:
        return view(g.visit, **variables)
    except errors.UnknownCallerError:
        raise
    except (errors.InputError, errors.NotFoundError, errors.AccessError) as error:
        if request.method == "POST":
            raise
        if not request.args:
            if isinstance(error, errors.AccessError) and not g.visit.has_projects:
                return flask.render_template("no_project.html")
            raise
        return _form_with_problem(view, error)


def _form_with_problem(view: View, error: errors.GridtallyError) -> ResponseReturnValue:
    """Shows the page's filters as they were typed, so that the reader can mend the one that is wrong."""
    status = next(status for kind, status, _ in _ERROR_PAGES if isinstance(error, kind))
    lenient = flask.current_app.jinja_env.overlay(undefined=jinja2.ChainableUndefined)
    template = lenient.select_template([f"{view.__name__}.html", "error.html"])
    if "filters" not in template.blocks:
        raise error
    g.problem = error
    if isinstance(error, errors.NotFoundError):
        try:
            g.visit.check_names()
        except FilterError as typo:
            g.problem = typo
    return flask.render_template(template), status


def _mount(app: flask.Flask, prefix: str) -> None:
    """Serves the portal below a path of a proxy's site, whether or not the proxy strips that path."""
    inner = app.wsgi_app

    def mounted(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        path = environ["PATH_INFO"]
        inner_path = path.removeprefix(prefix) if f"{path}/".startswith(f"{prefix}/") else path
        return inner(environ | {"SCRIPT_NAME": prefix, "PATH_INFO": inner_path or "/"}, start_response)

    app.wsgi_app = mounted  # type: ignore[method-assign]


def _add_security_headers(response: flask.Response) -> flask.Response:
    for name, value in HEADERS.items():
        response.headers.setdefault(name, value)
    if request.endpoint != "static":
        response.cache_control.no_store = True
    return response


def _error_page(error: errors.GridtallyError) -> ResponseReturnValue:
    if isinstance(error, errors.UnknownCallerError):
        return flask.render_template("sign_in.html", cause=str(error)), 401
    status, title = next((status, title) for kind, status, title in _ERROR_PAGES if isinstance(error, kind))
    message = str(error)
    if status >= 500 and not isinstance(error, RepricingError):  # Such messages name files and servers.
        flask.current_app.logger.warning("%s: %s", request.endpoint, error)
        message = "try again in a moment. The server's log has the cause"
    return flask.render_template("error.html", title=title, message=message), status


def _http_error_page(error: HTTPException) -> ResponseReturnValue:
    page = flask.render_template("error.html", title=error.name, message=error.description)
    return page, error.code or 500, error.get_headers()

"""The JSON API's web application. It takes no cookie, so no other site can make a browser call it."""

from importlib.resources import files

import flask
from flask.typing import ResponseReturnValue
from google.protobuf import json_format
from google.protobuf.message import Message
from werkzeug.exceptions import HTTPException

from gridtally.api.json_api.limits import Limits
from gridtally.api.json_api.requests import reading_methods, request_from
from gridtally.api.local import LocalClient
from gridtally.api.service import Service
from gridtally.api.throttle import WINDOW_SECONDS, ThrottledError
from gridtally.ledger.pricing.repricing import RepricingError
from gridtally.values.models import suggestion
from gridtally_probe import errors
from gridtally_probe.rpc import MAX_MESSAGE_BYTES

_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_STATUSES: tuple[tuple[type[Exception], int, dict[str, str]], ...] = (
    (errors.InputError, 400, {}),
    (errors.NotFoundError, 404, {}),
    (ThrottledError, 429, {"Retry-After": str(WINDOW_SECONDS)}),
    (errors.UnknownCallerError, 401, {"WWW-Authenticate": "Bearer"}),
    (errors.AccessError, 403, {}),
    (errors.UnavailableError, 503, {"Retry-After": "5"}),
    (errors.GridtallyError, 500, {}),
)


def create_json_api(service: Service, admin_token: str) -> flask.Flask:
    app, limits = flask.Flask(__name__, static_folder=None), Limits()
    methods = reading_methods(service.features)

    @app.get("/openapi.json")
    def description() -> flask.Response:
        return flask.Response(
            files(__package__).joinpath("openapi.json").read_bytes(), mimetype="application/json"
        )

    @app.get("/", defaults={"name": "/"}, strict_slashes=False)
    @app.get("/<path:name>")
    def call(name: str) -> flask.Response:
        caller = service.identify_caller(service, admin_token, flask.request.headers.get("Authorization", ""))
        with limits.admitting(caller, service.books.now()), service.books.store.reading_ahead():
            if name not in methods:
                hint = suggestion(name[:100], list(methods)) or "; openapi.json lists them"
                raise errors.NotFoundError(f"{name[:100]} is not one of the RPCs that only read{hint}")
            if flask.request.content_length:
                raise errors.InputError("a body is not read; put the parameters in the URL")
            request = request_from(methods[name], flask.request.args.lists())
            response = LocalClient(service, caller).call(request, Message)
            if response.ByteSize() > MAX_MESSAGE_BYTES:
                raise errors.InputError("the answer is too large; ask for less, or for a smaller page")
            return flask.jsonify(
                json_format.MessageToDict(
                    response, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
                )
            )

    @app.after_request
    def add_headers(response: flask.Response) -> flask.Response:
        response.headers.update(_HEADERS)
        return response

    app.register_error_handler(errors.GridtallyError, _error)
    app.register_error_handler(HTTPException, _http_error)
    return app


def _error(error: errors.GridtallyError) -> ResponseReturnValue:
    status, headers = next(
        (status, headers) for kind, status, headers in _STATUSES if isinstance(error, kind)
    )
    if status >= 500 and not isinstance(error, RepricingError):  # Such messages name files and servers.
        flask.current_app.logger.warning("%s: %s", flask.request.path, error)
        return {"error": "the books cannot be read; the server's log has the cause"}, status, headers
    return {"error": str(error)}, status, headers


def _http_error(error: HTTPException) -> ResponseReturnValue:
    headers = [(name, value) for name, value in error.get_headers() if name != "Content-Type"]
    return {"error": error.description}, error.code or 500, headers

"""Takes a browser to the OpenID Connect provider, and receives it when it comes back."""

import logging
from urllib.parse import quote, urlencode

import flask
from flask import request
from itsdangerous import BadData, URLSafeTimedSerializer
from werkzeug import Response

from gridtally.people.sign_in.provider import Attempt, Provider
from gridtally.people.sign_in.rules import Identity, identity_in, page_to_return_to
from gridtally.people.sign_in.settings import OidcSettings
from gridtally_probe.errors import AccessError, InputError

ATTEMPT_SECONDS = 900
MAX_ATTEMPTS = 3
"""This many tabs of one browser can be signing in at once."""
_COOKIE = "__Host-gridtally-attempt-"
"""With this prefix, no other host of the domain can set the cookie. The attempt's state follows it."""

log = logging.getLogger(__name__)


class OidcFlow:
    def __init__(self, settings: OidcSettings, url: str) -> None:
        self.settings, self._url = settings, f"{url}/sign-in"
        self._provider = Provider(settings, self._url)
        self._signer = URLSafeTimedSerializer(self._provider.secret, salt=self._url)

    def button(self) -> dict[str, str]:
        """Describes the link that signs the visitor in, and then leads back to the page now asked for."""
        asked = f"{quote(request.path)}?{request.query_string.decode('latin-1')}".removesuffix("?")
        page = flask.g.get("page_to_return_to") or (asked if request.method == "GET" else "/")
        again = {"again": 1} if "signed_out" in request.args or "state" in request.args else {}
        return {
            "title": self.settings.title,
            "url": f"{self._url}?{urlencode({'next': page_to_return_to(page), **again})}",
        }

    def begin(self) -> Response:
        page = flask.g.page_to_return_to = page_to_return_to(request.args["next"])
        url, attempt = self._provider.begin(ask_again="again" in request.args)
        response = flask.redirect(url, 303)
        # Browsers send the oldest cookie first.
        for name in [name for name in request.cookies if name.startswith(_COOKIE)][: 1 - MAX_ATTEMPTS]:
            response.delete_cookie(name, secure=True)
        content = self._signer.dumps([page, attempt])
        response.set_cookie(
            _COOKIE + attempt.state, content, ATTEMPT_SECONDS, secure=True, httponly=True, samesite="Lax"
        )
        return response

    def finish(self) -> tuple[Identity, str]:
        """Returns who has come back, and the page that they first asked for."""
        name = _COOKIE + request.args["state"]
        try:
            page, fields = self._signer.loads(request.cookies.get(name, ""), max_age=ATTEMPT_SECONDS)
        except BadData:
            raise InputError(
                "that sign-in is over, or was begun in another browser. Please start again"
            ) from None
        flask.g.page_to_return_to = page

        @flask.after_this_request
        def forget_attempt(response: Response) -> Response:
            response.delete_cookie(name, secure=True)
            return response

        if not (code := request.args.get("code")):
            log.warning("%s refused a sign-in: %r", self.settings.issuer, request.args.get("error", "")[:100])
            raise AccessError("the sign-in was cancelled, or the provider refused it")
        return identity_in(self._provider.claims(code, Attempt(*fields)), self.settings), page

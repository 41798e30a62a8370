"""Refuses a form that another site makes a visitor's browser send, however the visitor signed in.

The browser must not say that the form came from elsewhere, and the form must be sealed with a cookie of
that browser. So no server keeps a secret, and any of several may answer.
"""

import hmac
import json
import secrets
from urllib.parse import urlsplit

import flask
from flask import g, request

from gridtally.ledger.context import Caller

COOKIE = "gridtally-forms"


def _secret() -> str:
    return request.cookies.get(COOKIE) or str(g.setdefault("form_secret", secrets.token_urlsafe(32)))


def seal(caller: Caller, *content: object) -> str:
    message = json.dumps([caller.name, caller.login, *content])
    return hmac.new(_secret().encode(), message.encode(), "sha256").hexdigest()


def is_same(posted: str, expected: str) -> bool:
    return hmac.compare_digest(posted.encode(), expected.encode())


def check(caller: Caller) -> None:
    # Browsers send Sec-Fetch-Site only over HTTPS and to loopback. Another port or subdomain is "same-site".
    if site := request.headers.get("Sec-Fetch-Site"):
        is_foreign = site not in ("same-origin", "none")
    else:
        own = urlsplit(flask.current_app.config["PORTAL_URL"])
        origins = (None, f"{own.scheme}://{own.netloc}".lower(), f"{request.scheme}://{request.host}")
        is_foreign = request.headers.get("Origin") not in origins
    if is_foreign or not is_same(request.form.get("token", ""), seal(caller)):
        flask.abort(
            403, "Nothing was changed: this did not come from the portal's own form. Open the form again."
        )


def protected(response: flask.Response) -> flask.Response:
    """Gives a page with a form what `check` will ask for."""
    is_secure = flask.current_app.config["PORTAL_URL"].startswith("https:")
    path = request.script_root or "/"
    response.set_cookie(COOKIE, _secret(), httponly=True, samesite="Lax", secure=is_secure, path=path)
    # Without a referrer, a browser gives its origin as "null", as any other site could.
    response.headers["Referrer-Policy"] = "same-origin"
    return response

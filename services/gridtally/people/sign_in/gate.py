"""Identifies the sender of a portal request, by a session cookie or by the sign-on proxy's header."""

import hmac
from dataclasses import dataclass, field
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit

import flask
from flask import request
from flask.typing import ResponseReturnValue
from werkzeug import Response
from werkzeug.middleware.dispatcher import DispatcherMiddleware

from gridtally.api.json_api.app import create_json_api
from gridtally.api.json_api.requests import PATH
from gridtally.api.service import Service
from gridtally.ledger.context import Caller
from gridtally.ledger.intake.validation import MAX_NAME
from gridtally.people.access.service import caller_of_login
from gridtally.people.sign_in.oidc import OidcFlow
from gridtally.people.sign_in.service import (
    caller_of_session,
    end_session,
    open_provider_session,
    open_session,
)
from gridtally.people.sign_in.settings import SECRET_HEADER, PortalSettings, SignOnSettings
from gridtally.values.secrets import digest_of
from gridtally.web.app import create_app
from gridtally_probe.errors import AccessError, InputError, UnavailableError, UnknownCallerError
from gridtally_probe.private_files import read_shared_secret
from gridtally_probe.rpc import is_loopback


@dataclass(frozen=True)
class Gate:
    service: Service
    admin_token: str
    address: str
    url: str
    settings: PortalSettings
    proxy_secret: bytes | None = field(repr=False)
    """This secret proves that a request comes from the proxy. It is None without `portal.sign_on`."""
    oidc: OidcFlow | None

    @property
    def cookie(self) -> str:
        """Returns a cookie name for this portal alone, because browsers share cookies between ports."""
        return f"gridtally-{digest_of(self.url)[:8]}"

    def check_host(self) -> None:
        """Refuses unknown host names, since a web site could point its own name at loopback to read pages."""
        host = request.host if request.host.rpartition(":")[2].isdecimal() else f"{request.host}:0"
        name = host.rpartition(":")[0].strip("[]").lower()
        if is_loopback(self.address) and not (
            is_loopback(f"[{name}]:0") or name == urlsplit(self.url).hostname
        ):
            raise InputError("the portal does not answer to this host name; behind a proxy, set `portal.url`")

    def caller(self) -> Caller:
        if proxy_caller := self.vouched():
            return proxy_caller
        if not (secret := request.cookies.get(self.cookie)):
            raise UnknownCallerError("you are not signed in")
        return caller_of_session(self.service.books, secret, self.admin_token, self.service.settings)

    def vouched(self) -> Caller | None:
        """Returns the caller whom the sign-on proxy names, or None if the request is not from the proxy."""
        sign_on = self.settings.sign_on
        if not (sign_on and (header := request.headers.get(sign_on.header)) and self._is_proxy(sign_on)):
            return None
        login = header.encode("latin-1").decode(errors="replace").strip()
        if not (0 < len(login) <= MAX_NAME and login.isprintable()) or "," in login:
            raise UnknownCallerError(f"the proxy's {sign_on.header} header does not hold one login")
        return caller_of_login(self.service.books, login, sign_on.operators, sign_on.auditors)

    def _is_proxy(self, sign_on: SignOnSettings) -> bool:
        presented = request.headers.get(SECRET_HEADER, "").encode()
        if not (
            self.proxy_secret and request.remote_addr and hmac.compare_digest(presented, self.proxy_secret)
        ):
            return False
        source = ip_address(request.remote_addr)
        source = getattr(source, "ipv4_mapped", None) or source
        return not sign_on.proxies or any(source in ip_network(network) for network in sign_on.proxies)

    def sign_in(self) -> ResponseReturnValue:
        """Opens a session from a link or the provider's answer. A redirect takes its code out of sight."""
        arguments = request.args if request.method == "GET" else {}
        if self.oidc and ("next" in arguments or "state" in arguments):
            return self._sign_in_at_provider(self.oidc)
        if "code" not in arguments:
            return flask.render_template("sign_in.html", refused="refused" in arguments)
        try:
            secret = open_session(self.service.books, arguments["code"], self._seconds, self.admin_token)
        except UnknownCallerError:
            return flask.redirect(flask.url_for("sign_in", refused=1), 303)
        return self._enter(secret, "/")

    def _sign_in_at_provider(self, oidc: OidcFlow) -> ResponseReturnValue:
        try:
            if "state" not in request.args:
                return oidc.begin()
            identity, page = oidc.finish()
        except (InputError, AccessError, UnavailableError) as error:
            status = 400 if isinstance(error, InputError) else 403 if isinstance(error, AccessError) else 503
            return flask.render_template("sign_in.html", cause=str(error)), status
        try:
            secret = open_provider_session(self.service.books, identity, oidc.settings, self._seconds)
        except AccessError as error:
            return flask.render_template("sign_in.html", cause=str(error)), 403
        return self._enter(secret, page)

    @property
    def _seconds(self) -> int:
        return round(self.settings.session_hours * 3600)

    def _enter(self, secret: str, page: str) -> Response:
        self._end_session()
        response = flask.redirect(request.script_root + page, 303)
        # With SameSite=Strict, the browser would withhold the cookie after a link from another site.
        secure = self.url.startswith("https:")
        response.set_cookie(
            self.cookie, secret, httponly=True, samesite="Lax", secure=secure, path=self._path
        )
        return response

    def sign_out(self) -> Response:
        if request.headers.get("Sec-Fetch-Site", "same-origin") != "same-origin":
            flask.abort(403, "Only the portal's own button signs you out.")
        self._end_session()
        response = flask.redirect(flask.url_for("sign_in", signed_out=1 if self.oidc else None), 303)
        response.delete_cookie(self.cookie, path=self._path)
        return response

    @property
    def _path(self) -> str:
        return urlsplit(self.url).path or "/"

    def _end_session(self) -> None:
        if secret := request.cookies.get(self.cookie):
            end_session(self.service.books, secret)


def create_portal(service: Service, admin_token: str, address: str, url: str) -> flask.Flask:
    """Builds the portal and its JSON API, which listen on `address` and are reached at `url`."""
    settings = service.settings.section(PortalSettings) or PortalSettings()
    sign_on = settings.sign_on
    proxy_secret = read_shared_secret(sign_on.secret_file, "proxy's secret") if sign_on else None
    oidc = OidcFlow(settings.oidc, url) if settings.oidc else None
    portal = create_app(service, Gate(service, admin_token, address, url, settings, proxy_secret, oidc), url)
    portal.jinja_env.globals["provider_button"] = oidc and oidc.button
    # A proxy may or may not strip the path of `url`.
    api = dict.fromkeys([PATH, urlsplit(url).path + PATH], create_json_api(service, admin_token))
    portal.wsgi_app = DispatcherMiddleware(portal.wsgi_app, {**api})  # type: ignore[method-assign]
    return portal

"""Who a request comes from: the holder of a session, or a login that the sign-on proxy vouches for."""

import hmac
from dataclasses import dataclass, field
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit

import flask
from flask import request
from werkzeug import Response

from gridtally.api.service import Service
from gridtally.ledger.context import Caller
from gridtally.ledger.intake.validation import MAX_NAME
from gridtally.ledger.visibility import STAFF, projects_led
from gridtally.people.sign_in.service import caller_of_session, end_session, open_session
from gridtally.people.sign_in.settings import SECRET_HEADER, PortalSettings, SignOnSettings
from gridtally.values.secrets import digest_of
from gridtally.web.app import create_app
from gridtally_probe.errors import InputError, UnknownCallerError
from gridtally_probe.private_files import read_shared_secret
from gridtally_probe.rpc import is_loopback


@dataclass(frozen=True)
class Gate:
    service: Service
    admin_token: str
    address: str
    url: str
    proxy_secret: bytes | None = field(repr=False)
    """With `sign_on`."""

    @property
    def settings(self) -> PortalSettings:
        return self.service.settings.section(PortalSettings) or PortalSettings()

    @property
    def cookie(self) -> str:
        """Browsers share cookies between ports, and one host may have several portals."""
        return f"gridtally-{digest_of(self.url)[:8]}"

    def check_host(self) -> None:
        """A web site can point a name of its own at loopback, and would then read our pages as its own."""
        host = request.host if request.host.rpartition(":")[2].isdecimal() else f"{request.host}:0"
        name = host.rpartition(":")[0].strip("[]").lower()
        if is_loopback(self.address) and not (
            is_loopback(f"[{name}]:0") or name == urlsplit(self.url).hostname
        ):
            raise InputError("the portal does not answer to this host name; behind a proxy, set `portal.url`")

    def caller(self) -> Caller:
        if vouched := self.vouched():
            return vouched
        if not (secret := request.cookies.get(self.cookie)):
            raise UnknownCallerError("you are not signed in")
        caller = caller_of_session(self.service.books, secret, self.admin_token)
        # Staff with a login came by MUNGE, and are staff only while the settings say so.
        if caller.login and caller.role in STAFF:
            munge = self.service.settings.server.munge
            if not (
                munge and caller.login in (munge.operators if caller.role == "operator" else munge.auditors)
            ):
                raise UnknownCallerError("your session has ended with your role")
        return caller

    def vouched(self) -> Caller | None:
        sign_on = self.settings.sign_on
        if not (sign_on and (given := request.headers.get(sign_on.header)) and self._is_proxy(sign_on)):
            return None
        login = given.encode("latin-1").decode(errors="replace").strip()
        if not (0 < len(login) <= MAX_NAME and login.isprintable()) or "," in login:
            raise UnknownCallerError(f"the proxy's {sign_on.header} header does not hold one login")
        if login in sign_on.operators or login in sign_on.auditors:
            return Caller(login, "operator" if login in sign_on.operators else "auditor", login=login)
        return Caller(
            login, "leader" if projects_led(self.service.books.policy(), login) else "user", login=login
        )

    def _is_proxy(self, sign_on: SignOnSettings) -> bool:
        shown = request.headers.get(SECRET_HEADER, "").encode()
        if not (self.proxy_secret and request.remote_addr and hmac.compare_digest(shown, self.proxy_secret)):
            return False
        source = ip_address(request.remote_addr)
        source = getattr(source, "ipv4_mapped", None) or source
        return not sign_on.proxies or any(source in ip_network(network) for network in sign_on.proxies)

    def sign_in(self) -> Response:
        """Every answer to a link is a redirect, which takes the secret out of the address bar."""
        code = request.args.get("code")
        if code is None or request.method == "HEAD":
            return flask.make_response(
                flask.render_template("sign_in.html", refused="refused" in request.args)
            )
        seconds = round(self.settings.session_hours * 3600)
        try:
            secret = open_session(self.service.books, code, seconds, self.admin_token)
        except UnknownCallerError:
            return flask.redirect(flask.url_for("sign_in", refused=1), 303)
        self._end_session()
        response = flask.redirect(f"{request.script_root}/", 303)
        # Lax, as Strict would withhold the cookie after a link that was followed from another site.
        secure = self.url.startswith("https:")
        response.set_cookie(
            self.cookie, secret, httponly=True, samesite="Lax", secure=secure, path=self._path
        )
        return response

    def sign_out(self) -> Response:
        if request.headers.get("Sec-Fetch-Site", "same-origin") != "same-origin":
            flask.abort(403, "Only the portal's own button signs you out.")
        self._end_session()
        response = flask.redirect(flask.url_for("sign_in"), 303)
        response.delete_cookie(self.cookie, path=self._path)
        return response

    @property
    def _path(self) -> str:
        return urlsplit(self.url).path or "/"

    def _end_session(self) -> None:
        if secret := request.cookies.get(self.cookie):
            end_session(self.service.books, secret)


def create_portal(service: Service, admin_token: str, address: str, url: str) -> flask.Flask:
    """`address` is where the portal listens, and `url` where browsers reach it."""
    sign_on = (service.settings.section(PortalSettings) or PortalSettings()).sign_on
    proxy_secret = read_shared_secret(sign_on.secret_file, "proxy's secret") if sign_on else None
    return create_app(service, Gate(service, admin_token, address, url, proxy_secret), url)

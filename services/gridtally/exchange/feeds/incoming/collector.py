"""Serves the Gratia collector's HTTP endpoint. A probe deletes its records only once it reads OK."""

import hmac
import io
import ipaddress
import logging
from collections.abc import Iterator
from datetime import UTC
from urllib.parse import parse_qs

import flask
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge

from gridtally.api.service import Service
from gridtally.exchange.feeds.incoming import gratia, xml_records
from gridtally.exchange.feeds.outgoing.destinations import GRATIA_PATH
from gridtally.exchange.feeds.settings import CollectorSettings
from gridtally_probe.batching import ReadCounts, pack_batches
from gridtally_probe.errors import AccessError, InputError, UnavailableError
from gridtally_probe.private_files import read_shared_secret
from gridtally_probe.reading import Reading, ReadOptions
from gridtally_probe.wire.usage_pb2 import ORIGIN_PROBE, UsageRecord

MAX_POST_BYTES = 8 * 2**20
MAX_POST_RECORDS = 10_000
# Probes look for these words, and then make their bundles smaller.
_TOO_LARGE = "java.lang.IllegalStateException: Post too large"

log = logging.getLogger(__name__)


def collector_app(service: Service, settings: CollectorSettings) -> flask.Flask:
    secrets = {
        name: read_shared_secret(probe.secret_file, "probe's secret")
        for name, probe in settings.probes.items()
        if probe.secret_file
    }
    app = flask.Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = MAX_POST_BYTES + 1

    @app.post(GRATIA_PATH)
    @app.post(f"/<secret>{GRATIA_PATH}")
    def receive(secret: str = "") -> flask.Response:
        allowed = _allowed_probes(settings, secrets, secret)
        if not allowed:  # Unknown senders are refused before the body is read.
            raise AccessError(
                "no probe is allowed to send in this way. A probe with a secret posts to "
                f"/SECRET{GRATIA_PATH}, which it needs in both CollectorService and SSLCollectorService"
            )
        form = _form()
        name = form.get("from", "")
        if name not in allowed:
            raise AccessError(f"the probe {name[:100]!r} is not allowed to send in this way")
        command, content = form.get("command", ""), form.get("arg1", "").encode(errors="surrogateescape")
        if command not in ("multiupdate", "update", "URLEncodedUpdate"):
            raise InputError(f"the command {command[:40]!r} is not supported")
        if content != b"xxx":  # Probes send "xxx" as a ping.
            probe = settings.probes[name]
            _submit_records(service, content, name, ReadOptions(probe.site, UTC, probe.cluster or name))
        return _answer("OK", 200)

    @app.errorhandler(Exception)
    def refuse(error: Exception) -> flask.Response:
        """Answers an error, which also keeps Flask from logging the path and the secret in it."""
        if isinstance(error, RequestEntityTooLarge):
            limits = f"{MAX_POST_BYTES >> 20} MiB and {MAX_POST_RECORDS:,} records"
            return _answer(f"Error: {_TOO_LARGE}: the limits are {limits}", 413)
        if isinstance(error, HTTPException):
            return _answer(f"Error: {error.name}", error.code or 400)
        for kind, status in ((AccessError, 403), (InputError, 400), (UnavailableError, 503)):
            if isinstance(error, kind):
                log.warning("collector: refused %s: %s", flask.request.remote_addr, error)
                return _answer(f"Error: {error}", status)
        log.error("collector: a request failed", exc_info=error)
        return _answer("Error", 500)

    return app


def _answer(text: str, status: int) -> flask.Response:
    return flask.Response(text, status, mimetype="text/plain")


def _allowed_probes(settings: CollectorSettings, secrets: dict[str, bytes], secret: str) -> set[str]:
    # The server sets this from a certificate that it has verified; no header can.
    certified = flask.request.environ.get("SSL_CLIENT_S_DN_CN")
    return {
        name
        for name, probe in settings.probes.items()
        if (name not in secrets or hmac.compare_digest(secrets[name], secret.encode(errors="replace")))
        and (not probe.certificate_name or probe.certificate_name == certified)
        and (not probe.loopback or _is_from_this_host())
    }


def _is_from_this_host() -> bool:
    """Tells whether the sender is local, and is not a proxy or a web page acting for someone else."""
    request = flask.request
    if any(
        name in request.headers for name in ("Origin", "Forwarded", "X-Forwarded-For", "X-Real-IP", "Via")
    ):
        return False
    try:
        address = ipaddress.ip_address(request.remote_addr or "")
    except ValueError:
        return False
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def _form() -> dict[str, str]:
    if flask.request.headers.get("Content-Encoding", "identity") != "identity":
        raise InputError("a compressed request is refused; Gratia probes send none")
    body = flask.request.get_data()
    if len(body) > MAX_POST_BYTES:
        raise RequestEntityTooLarge
    try:
        fields = parse_qs(body.decode(errors="surrogateescape"), errors="surrogateescape", max_num_fields=100)
    except ValueError:
        raise InputError("the form has more than 100 fields") from None
    return {name: values[0] for name, values in fields.items()}


def _submit_records(service: Service, content: bytes, name: str, options: ReadOptions) -> None:
    if not content.lstrip().startswith(b"<") or not xml_records.has_records(content):
        raise InputError("arg1 is not usage-record XML; replication between collectors is not supported")
    now = service.books.now()

    def readings() -> Iterator[Reading]:
        for number, reading in enumerate(gratia.read(io.BytesIO(content), f"probe {name}", options), 1):
            if number > MAX_POST_RECORDS:
                raise RequestEntityTooLarge
            if isinstance(reading, UsageRecord):  # A correction then overrides earlier posts.
                reading.origin, reading.observed_time = ORIGIN_PROBE, now
            yield reading

    # Everything is read first, so a refusal stores nothing.
    for batch in list(pack_batches(readings(), ReadCounts())):
        service.submit(batch)

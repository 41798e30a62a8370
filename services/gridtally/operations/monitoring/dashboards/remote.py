"""Talks to a running OpenSearch Dashboards through its HTTP API."""

import base64
from collections.abc import Sequence
from typing import Any

import msgspec
import urllib3
from pydantic import BaseModel, ValidationError

from gridtally.operations.monitoring.dashboards.objects import ndjson
from gridtally.operations.monitoring.dashboards.panels import Json
from gridtally.settings.tls import client_context
from gridtally_probe.errors import AccessError, GridtallyError, InputError, UnavailableError
from gridtally_probe.private_files import read_secret
from gridtally_probe.rpc import is_loopback

TIMEOUT_SECONDS = 60
MAX_ANSWER_BYTES = 4 * 2**20
MAX_PROBLEMS_SHOWN = 20


class _Refusal(BaseModel):
    type: str = ""
    id: str = ""
    error: dict[str, Any] = {}


class _Imported(BaseModel):
    success: bool
    successCount: int
    errors: list[_Refusal] = []


def base_url(text: str) -> str:
    """Returns the base URL of Dashboards, even from the address of one of its pages."""
    try:
        url = urllib3.util.parse_url(text.strip())
    except ValueError:
        url = urllib3.util.Url()
    if "@" in text.partition("/app/")[0]:
        raise InputError("the URL takes no password: put USER:PASSWORD in a file, and give --credentials")
    if url.scheme not in ("http", "https") or not url.host:
        raise InputError(f"{text[:200]!r} is not a URL such as http://127.0.0.1:5601")
    base_path = f"{url.path or ''}/".partition("/app/")[0].rstrip("/")
    return f"{url.scheme}://{url.netloc}{base_path}"


class Dashboards:
    def __init__(
        self,
        url: str,
        credentials: str | None,
        tenant: str | None,
        ca_file: str | None,
        allow_cleartext: bool,
    ) -> None:
        self._url, self._name = url, f"Dashboards at {url}"
        self._headers = {"osd-xsrf": "true"} | ({"securitytenant": tenant} if tenant else {})
        if credentials:
            parts = urllib3.util.parse_url(url)
            if parts.scheme == "http" and not is_loopback(f"{parts.host}:0") and not allow_cleartext:
                raise InputError(
                    "the password would travel in clear text: use https://, or --allow-cleartext"
                )
            pair = read_secret(credentials, "credentials for Dashboards")
            if ":" not in pair or not pair.isprintable() or "\ufffd" in pair:
                raise InputError(f"{credentials}: should hold one line, USER:PASSWORD, in UTF-8")
            self._headers["authorization"] = f"Basic {base64.b64encode(pair.encode()).decode()}"
        self._tls = client_context(ca_file, None, None)

    def import_objects(self, objects: Sequence[Json], *, replace: bool) -> bool:
        """Says whether the objects were imported. Without `replace`, none is if any exists already."""
        file = ("gridtally.ndjson", ndjson(objects), "application/ndjson")
        answer = self._post(
            f"/api/saved_objects/_import?overwrite={str(replace).lower()}", fields={"file": file}
        )
        try:
            result = _Imported.model_validate_json(answer)
        except ValidationError:
            raise GridtallyError(
                f"{self._url} did not answer as Dashboards does; is it a sign-in page, or another server?"
            ) from None
        if not replace and {refusal.error.get("type") for refusal in result.errors} == {"conflict"}:
            return False
        if result.errors or not result.success or result.successCount != len(objects):
            problems = [f"{item.type} {item.id}: {_cause(item.error)}"[:300] for item in result.errors]
            head = f"{self._name} imported {result.successCount} of {len(objects)} objects"
            raise GridtallyError("\n".join([head, *problems[:MAX_PROBLEMS_SHOWN]]))
        return True

    def use_utc(self) -> None:
        self._post("/api/opensearch-dashboards/settings", json={"changes": {"dateFormat:tz": "UTC"}})

    def _post(self, path: str, **content: Any) -> bytes:
        # Without retries no redirect is followed, so the password goes nowhere else.
        pool = urllib3.PoolManager(ssl_context=self._tls, retries=False, timeout=TIMEOUT_SECONDS)
        try:
            response = pool.request(
                "POST", self._url + path, headers=self._headers, preload_content=False, **content
            )
            answer = response.read(MAX_ANSWER_BYTES)
            response.close()
        except urllib3.exceptions.SSLError as error:
            raise InputError(f"{self._name}: {error}; for a private authority, give --ca-file") from error
        except urllib3.exceptions.HTTPError as error:
            raise UnavailableError(f"{self._name} does not answer: {error.__cause__ or error}") from error
        if response.status != 200:
            raise self._failure(response.status, answer)
        return answer

    def _failure(self, status: int, answer: bytes) -> GridtallyError:
        try:
            detail = f": {msgspec.json.decode(answer)['message']}"[:300]
        except (ValueError, KeyError, TypeError, RecursionError):
            detail = ""
        message = f"{self._name} answered HTTP {status}{detail}"
        if status in (401, 403):
            return AccessError(f"{message}; check --credentials and --tenant")
        if status in (429, 502, 503, 504):
            return UnavailableError(message)
        if status == 404 or (status < 500 and not detail):
            return InputError(f"{message}; is this the address of Dashboards, with its base path?")
        return GridtallyError(message)


def _cause(error: dict[str, Any]) -> str:
    details = [f"{key} {value}" for key, value in error.items() if key != "type"]
    return ", ".join([str(error.get("type", "refused")).replace("_", " "), *details])

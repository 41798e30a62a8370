"""Delivers messages to a folder or to a collector."""

import secrets
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlencode

from gridtally.atomic_files import whole_file
from gridtally.exchange.feeds.outgoing.formats import FORMATS
from gridtally.exchange.feeds.rules import Style, digest
from gridtally.exchange.feeds.service import ssm
from gridtally.exchange.feeds.settings import Destination
from gridtally_probe.errors import InputError, UnavailableError
from gridtally_probe.private_files import read_secret

if TYPE_CHECKING:
    from urllib3.util import Url

GRATIA_PATH = "/gratia-servlets/rmi"
TIMEOUT_SECONDS = 120
MAX_ANSWER_BYTES = 4096


class NotDeliveredError(UnavailableError):
    """The receiver has certainly taken none of the records."""


def existing_folder(name: str) -> Path:
    """Returns the folder. A missing one is not created, because nothing would collect from it."""
    if not Path(name).is_dir():
        raise InputError(f"{name}: there is no such folder")
    return Path(name)


class Folder:
    def __init__(self, kind: str, folder: str, layout: str) -> None:
        self._format, self._folder = FORMATS[kind], existing_folder(folder)
        self._for_ssm, self._layout = kind.startswith("apel"), layout
        self.receiver = f"{kind}:{self._folder.resolve()}"
        if self._for_ssm and (fault := ssm.folder_fault(self._folder)):
            raise InputError(f"{folder}: {fault}")

    def send(self, records: Sequence[bytes]) -> set[bytes]:
        message = b"".join(self._format.framed(records))
        name = f"{time.time_ns()}-{secrets.token_hex(4)}{self._format.suffix}"
        if not self._for_ssm:
            with whole_file(self._folder / name) as stream:
                stream.write(message)
        elif self._layout == "dirq":
            ssm.add_to_queue(self._folder, message)
        else:
            ssm.write_message(self._folder / name, message, self._folder.stat())
        return set()


def collector_url(text: str) -> "Url":
    from urllib3.util import Url, parse_url

    try:
        url = parse_url(text.strip())
    except ValueError:
        url = Url()
    if url.scheme not in ("http", "https") or not url.host or url.auth:
        raise InputError("a collector's URL has the form http://HOST[:PORT][/PATH], or https://")
    return url


class Collector:
    """Posts to a Gratia collector or an AUDITOR. Errors name only its host, as the path may hold a secret."""

    def __init__(self, kind: str, place: Destination, style: Style) -> None:
        import urllib3

        text = read_secret(place.url_file, "collector's URL") if place.url_file else place.url or ""
        url = collector_url(text)
        self._kind, self._style, self._name = kind, style, str(url.netloc)
        self._url = url.url.rstrip("/")
        if kind == "gratia" and not url.request_uri.strip("/"):
            self._url += GRATIA_PATH
        self._url = self._url.removesuffix("/records").removesuffix("/record")
        path = self._url.partition(self._name)[2].removesuffix(GRATIA_PATH)
        self._secrets = list(filter(None, path.split("/")))
        host = url.host if url.port == {"http": 80, "https": 443}[str(url.scheme)] else self._name
        self.receiver = f"{kind}:{host}" + (f"/{digest(path)[:6]}" if path else "")
        self._http = urllib3.PoolManager(
            ca_certs=place.ca_file,
            cert_file=place.cert_file,
            key_file=place.key_file,
            retries=False,
            timeout=TIMEOUT_SECONDS,
        )

    def send(self, records: Sequence[bytes]) -> set[bytes]:
        """Returns the records that AUDITOR refused, because it already has their ids."""
        message = b"".join(FORMATS[self._kind].framed(records))
        if self._kind == "gratia":
            form = urlencode({"command": "multiupdate", "from": self._style.probe_name, "arg1": message})
            status, answer = self._post(self._url, form.encode(), "application/x-www-form-urlencoded")
            if (status, answer.strip()) != (200, "OK"):
                raise self._refusal(status, answer)
        elif not self._stored("records", message):
            # AUDITOR refuses the whole list if it already has one of the ids, so they are sent one by one.
            try:
                return {record for record in records if not self._stored("record", record)}
            except NotDeliveredError as error:  # It may have taken the records before this one.
                raise UnavailableError(str(error)) from error
        return set()

    def _stored(self, route: str, body: bytes) -> bool:
        status, answer = self._post(f"{self._url}/{route}", body, "application/json")
        if (status == 500 and "RECORD_EXISTS" in answer) or (status == 200 and '"warning"' in answer):
            return False
        if status != 200:
            raise self._refusal(status, answer)
        return True

    def _post(self, url: str, body: bytes, content_type: str) -> tuple[int, str]:
        from urllib3.exceptions import ConnectTimeoutError, HTTPError

        try:
            headers = {"Content-Type": content_type}
            with self._http.request("POST", url, body=body, headers=headers, preload_content=False) as answer:
                content = answer.read(MAX_ANSWER_BYTES, decode_content=False)
                return answer.status, content.decode(errors="replace")
        except ConnectTimeoutError as error:  # A refused connection and an unknown host are of this kind.
            raise NotDeliveredError(f"cannot reach {self._name}: {error}") from error
        except (HTTPError, OSError) as error:
            raise UnavailableError(f"cannot reach {self._name}: {error}") from error

    def _refusal(self, status: int, answer: str) -> UnavailableError:
        for secret in sorted(self._secrets, key=len, reverse=True):  # An error page may repeat the path.
            answer = answer.replace(secret, "...")
        kind = NotDeliveredError if 300 <= status < 500 else UnavailableError
        return kind(f"{self._name} did not take the records: HTTP {status}, {answer[:200]!r}")


def open_destination(kind: str, place: Destination, style: Style) -> Folder | Collector:
    return Folder(kind, place.folder, place.layout) if place.folder else Collector(kind, place, style)

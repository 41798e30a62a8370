"""Alerts as JSON, posted to a URL."""

import hmac
from collections.abc import Sequence
from contextlib import closing
from urllib.parse import quote

import msgspec
import urllib3

from gridtally.bank.notifications.channels import RefusedError
from gridtally.bank.notifications.service.outbox import Recipient
from gridtally.bank.notifications.settings import WebhookSettings
from gridtally.ledger.journal.policy import Policy
from gridtally_probe.errors import InputError, UnavailableError
from gridtally_probe.private_files import read_secret
from gridtally_probe.wire.alerts_pb2 import Alert

FORMAT_VERSION = 1
_KEYS = ("id", "kind", "project", "category", "threshold", "site", "date", "raised_time", "message")


class Webhook:
    takes_all = False

    def __init__(self, settings: WebhookSettings, timeout_seconds: int) -> None:
        self._settings, self._timeout = settings, timeout_seconds
        self.name = f"webhook {settings.label}"

    def recipients(self, policy: Policy, alert: Alert) -> list[Recipient]:
        return [Recipient("webhook", self._settings.label, self._settings.url)]

    def batch_size(self, due: int) -> int:
        return 1

    def send(self, address: str, alerts: Sequence[Alert]) -> None:
        [alert] = alerts
        fields = {key: getattr(alert, key) or None for key in _KEYS}
        body = msgspec.json.encode({"format_version": FORMAT_VERSION, **fields})
        headers = self._headers(alert, body)
        try:
            # Without retries no redirect is followed, so the token goes nowhere else. The answer is not read.
            with (
                urllib3.PoolManager(
                    ca_certs=self._settings.ca_file, retries=False, timeout=self._timeout
                ) as pool,
                closing(
                    pool.request("POST", address, body, headers=headers, preload_content=False)
                ) as response,
            ):
                status = response.status
        except urllib3.exceptions.LocationValueError:
            raise InputError(f"{self.name}: its URL is not valid") from None
        except urllib3.exceptions.HTTPError as error:
            # Not the library's message, which may hold the URL, and so a secret.
            cause = error.__cause__ or error.__context__
            said = (cause.strerror or str(cause)) if isinstance(cause, OSError) else type(error).__name__
            raise UnavailableError(f"{self.name}: {said}") from None
        if not 200 <= status < 300:
            raise (UnavailableError if status == 429 else RefusedError)(f"{self.name} answered HTTP {status}")

    def _headers(self, alert: Alert, body: bytes) -> dict[str, str]:
        headers = {"Content-Type": "application/json", "Idempotency-Key": quote(alert.id)}
        if path := self._settings.token_file:
            token = read_secret(path, "webhook's token").strip()
            if not (token.isascii() and token.isprintable()):
                raise InputError(f"{path}: holds characters that no token has")
            headers["Authorization"] = f"Bearer {token}"
        if path := self._settings.secret_file:
            signature = hmac.new(read_secret(path, "webhook's secret").encode(), body, "sha256").hexdigest()
            headers["X-Gridtally-Signature"] = f"sha256={signature}"
        return headers

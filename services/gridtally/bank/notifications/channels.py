"""Sends alerts through the three channels: a Kafka topic, e-mail and webhooks."""

import hashlib
import hmac
import re
import smtplib
import ssl
from collections.abc import Sequence
from contextlib import closing, suppress
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formatdate
from typing import Protocol
from urllib.parse import quote

import msgspec
import urllib3

from gridtally.bank.notifications.service.outbox import Recipient
from gridtally.bank.notifications.settings import ADDRESS, EmailSettings, WebhookSettings
from gridtally.ledger.journal.policy import Policy
from gridtally.settings.servers import KafkaSettings
from gridtally.values.days import day_number
from gridtally.values.parsing import parse_date
from gridtally_probe.errors import GridtallyError, InputError, UnavailableError
from gridtally_probe.output import printable
from gridtally_probe.private_files import read_secret
from gridtally_probe.rpc import is_loopback
from gridtally_probe.wire.alerts_pb2 import Alert

MAX_BATCH = 500
MAX_SEPARATE = 3
"""If more alerts than this are due for one person, they are sent as one digest."""
SMTP_PORTS = {"none": 25, "starttls": 587, "tls": 465}
WEBHOOK_FORMAT = 1
WEBHOOK_KEYS = ("id", "kind", "project", "category", "threshold", "site", "date", "raised_time", "message")


class RefusedError(GridtallyError):
    """The server answered but refused this message. It may still accept others."""


class Channel(Protocol):
    name: str
    takes_all: bool
    """If true, the channel gets every alert at once, even quiet, old and superseded ones."""

    def recipients(self, policy: Policy, alert: Alert) -> list[Recipient]:
        """Returns who should get the alert. The address is empty for one who cannot be reached."""

    def batch_size(self, due: int) -> int:
        """Returns how many of one recipient's due alerts go into one `send`."""

    def send(self, address: str, alerts: Sequence[Alert]) -> None:
        """Sends the alerts. The text of its errors is stored, so it must hold no address or secret."""


class Topic:
    """Publishes every alert to the Kafka topic `alerts`."""

    name = "topic"
    takes_all = True

    def __init__(self, kafka: KafkaSettings) -> None:
        self._kafka = kafka
        self._exists = False

    def recipients(self, policy: Policy, alert: Alert) -> list[Recipient]:
        return [Recipient("topic", "alerts", "alerts")]

    def batch_size(self, due: int) -> int:
        return MAX_BATCH

    def send(self, address: str, alerts: Sequence[Alert]) -> None:
        from gridtally.streams.topics import ensure_topics, publish  # Embedded mode never loads Kafka.

        if not self._exists:
            ensure_topics(self._kafka)
            self._exists = True
        publish(self._kafka, "alerts", [alert.SerializeToString() for alert in alerts])


class Mail:
    """Mails alerts to a project's leaders and to the operators."""

    name = "email"
    takes_all = False

    def __init__(self, settings: EmailSettings, timeout_seconds: int) -> None:
        self._settings, self._timeout = settings, timeout_seconds
        self._security = settings.security or ("none" if is_loopback(f"{settings.host}:0") else "starttls")
        self._port = settings.port or SMTP_PORTS[self._security]

    def recipients(self, policy: Policy, alert: Alert) -> list[Recipient]:
        operators = self._settings.operators
        by_address = {address.lower(): Recipient("email", "operator", address) for address in operators}
        if alert.project and self._settings.leaders:
            registry = policy.registry_on(day_number(parse_date(alert.date)))
            project = registry.projects.get(policy.membership.renamed(alert.project, parse_date(alert.date)))
            for login in project.leaders if project else ():
                address = _bare_address(registry.users[login].email) if login in registry.users else ""
                by_address.setdefault(address.lower(), Recipient("email", "leader", address))
        return list(by_address.values())

    def batch_size(self, due: int) -> int:
        return MAX_BATCH if due > MAX_SEPARATE else 1

    def send(self, address: str, alerts: Sequence[Alert]) -> None:
        settings = self._settings
        server = f"the mail server {settings.host}:{self._port}"
        message = _mail_message(settings.sender, address, alerts)
        try:
            with closing(self._connect()) as smtp:
                if self._security == "starttls":
                    smtp.starttls(context=self._tls_context())
                if settings.user and settings.password_file:
                    smtp.login(settings.user, read_secret(settings.password_file, "mail password"))
                smtp.send_message(message, settings.sender, [address])
                with suppress(OSError):  # The message has been accepted.
                    smtp.quit()
        # Only the code of a refusal is kept, because its text tends to repeat the address.
        except smtplib.SMTPRecipientsRefused as error:
            raise RefusedError(f"{server} refused the recipient ({error.recipients[address][0]})") from None
        except smtplib.SMTPDataError as error:
            raise RefusedError(f"{server} refused the message ({error.smtp_code})") from None
        except smtplib.SMTPResponseException as error:
            what = {smtplib.SMTPAuthenticationError: "login", smtplib.SMTPSenderRefused: "sender"}
            refused = what.get(type(error), "session")
            raise UnavailableError(f"{server} refused the {refused} ({error.smtp_code})") from None
        except UnicodeError:
            raise InputError("the mail server's name, user and password must be ASCII") from None
        except OSError as error:
            raise UnavailableError(f"{server}: {error.strerror or error}") from None

    def _connect(self) -> smtplib.SMTP:
        host, port = self._settings.host, self._port
        if self._security == "tls":
            return smtplib.SMTP_SSL(host, port, timeout=self._timeout, context=self._tls_context())
        return smtplib.SMTP(host, port, timeout=self._timeout)

    def _tls_context(self) -> ssl.SSLContext:
        try:
            return ssl.create_default_context(cafile=self._settings.ca_file)
        except OSError as error:
            raise InputError(f"{self._settings.ca_file}: cannot read it: {error.strerror}") from None


def _bare_address(email: str) -> str:
    """Returns the address in `ann@example.org` or `Ann <ann@example.org>`, or "" if there is none."""
    named = re.fullmatch(r"[^<>\r\n]*<(.*)>", email)
    address = named[1] if named else email
    return address if ADDRESS.fullmatch(address) else ""


def _mail_message(sender: str, address: str, alerts: Sequence[Alert]) -> EmailMessage:
    lines = [printable(alert.message) for alert in alerts]
    subject = lines[0][:150] if len(alerts) == 1 else f"{len(alerts)} alerts"
    digest = hashlib.sha256("\n".join([address, *(alert.id for alert in alerts)]).encode()).hexdigest()
    message = EmailMessage(SMTP)
    message["From"], message["To"] = sender, address
    # The header parser would decode =?...?= in a name, line ends and all.
    message["Subject"] = f"[Gridtally] {subject}".replace("=?", "= ?")
    message["Date"] = formatdate(localtime=True)
    # A message that is sent again after a crash has the same id, so mail systems can drop it.
    message["Message-ID"] = f"<{digest[:32]}@{sender.partition('@')[2]}>"
    message["Auto-Submitted"] = "auto-generated"
    if any(alert.project and alert.kind != "efficiency" for alert in alerts):
        lines += ["", "For today's figures, run `gridtally balance` or `idracct`."]
    if len(alerts) == 1:
        lines += ["", f"Alert: {printable(alerts[0].id)}"]
    message.set_content("\n".join(lines), cte="quoted-printable")
    return message


class Webhook:
    """Posts each alert to a URL, as JSON."""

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
        fields = {key: getattr(alert, key) or None for key in WEBHOOK_KEYS}
        body = msgspec.json.encode({"format_version": WEBHOOK_FORMAT, **fields})
        headers = self._headers(alert, body)
        # Without retries no redirect is followed, so the token goes nowhere else. The answer is not read.
        pool = urllib3.PoolManager(ca_certs=self._settings.ca_file, retries=False, timeout=self._timeout)
        try:
            with (
                pool,
                closing(
                    pool.request("POST", address, body, headers=headers, preload_content=False)
                ) as answer,
            ):
                status = answer.status
        except urllib3.exceptions.LocationValueError:
            raise InputError(f"{self.name}: its URL is not valid") from None
        except urllib3.exceptions.HTTPError as error:
            # The library's own message is left out, because it may hold the URL, which may be a secret.
            cause = error.__cause__ or error.__context__
            reason = (cause.strerror or str(cause)) if isinstance(cause, OSError) else type(error).__name__
            raise UnavailableError(f"{self.name}: {reason}") from None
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

"""Alerts by e-mail, to a project's leaders and the operators."""

import hashlib
import re
import smtplib
import ssl
from collections.abc import Sequence
from contextlib import closing, suppress
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formatdate

from gridtally.bank.notifications.channels import MAX_BATCH, RefusedError
from gridtally.bank.notifications.service.outbox import Recipient
from gridtally.bank.notifications.settings import ADDRESS, EmailSettings
from gridtally.ledger.journal.policy import Policy
from gridtally.values.parsing import parse_date
from gridtally_probe.errors import InputError, UnavailableError
from gridtally_probe.output import printable
from gridtally_probe.private_files import read_secret
from gridtally_probe.rpc import is_loopback
from gridtally_probe.wire.alerts_pb2 import Alert

MAX_SEPARATE = 3
"""More alerts than this for one person at once become one digest."""
PORTS = {"none": 25, "starttls": 587, "tls": 465}


class Mail:
    name = "email"
    takes_all = False

    def __init__(self, settings: EmailSettings, timeout_seconds: int) -> None:
        self._settings, self._timeout = settings, timeout_seconds
        self._security = settings.security or ("none" if is_loopback(f"{settings.host}:0") else "starttls")
        self._port = settings.port or PORTS[self._security]

    def recipients(self, policy: Policy, alert: Alert) -> list[Recipient]:
        found = {each.lower(): Recipient("email", "operator", each) for each in self._settings.operators}
        if alert.project and self._settings.leaders:
            registry = policy.registry
            project = registry.projects.get(policy.membership.renamed(alert.project, parse_date(alert.date)))
            for login in project.leaders if project else ():
                address = _bare(registry.users[login].email) if login in registry.users else ""
                found.setdefault(address.lower(), Recipient("email", "leader", address))
        return list(found.values())

    def batch_size(self, due: int) -> int:
        return MAX_BATCH if due > MAX_SEPARATE else 1

    def send(self, address: str, alerts: Sequence[Alert]) -> None:
        settings = self._settings
        server = f"the mail server {settings.host}:{self._port}"
        message = _message(settings.sender, address, alerts)
        try:
            with closing(self._connect()) as smtp:
                if self._security == "starttls":
                    smtp.starttls(context=self._trust())
                if settings.user and settings.password_file:
                    smtp.login(settings.user, read_secret(settings.password_file, "mail password"))
                smtp.send_message(message, settings.sender, [address])
                with suppress(OSError):  # The message has been accepted.
                    smtp.quit()
        # Of a refusal only the code is kept: its text tends to repeat the address.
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
            return smtplib.SMTP_SSL(host, port, timeout=self._timeout, context=self._trust())
        return smtplib.SMTP(host, port, timeout=self._timeout)

    def _trust(self) -> ssl.SSLContext:
        try:
            return ssl.create_default_context(cafile=self._settings.ca_file)
        except OSError as error:
            raise InputError(f"{self._settings.ca_file}: cannot read it: {error.strerror}") from None


def _bare(email: str) -> str:
    """The address in `ann@example.org` or `Ann <ann@example.org>`; else nothing."""
    named = re.fullmatch(r"[^<>\r\n]*<(.*)>", email)
    address = named[1] if named else email
    return address if ADDRESS.fullmatch(address) else ""


def _message(sender: str, address: str, alerts: Sequence[Alert]) -> EmailMessage:
    lines = [printable(alert.message) for alert in alerts]
    subject = lines[0][:150] if len(alerts) == 1 else f"{len(alerts)} alerts"
    digest = hashlib.sha256("\n".join([address, *(alert.id for alert in alerts)]).encode()).hexdigest()
    message = EmailMessage(SMTP)
    message["From"], message["To"] = sender, address
    # The header parser would decode =?...?= in a name, line ends and all.
    message["Subject"] = f"[Gridtally] {subject}".replace("=?", "= ?")
    message["Date"] = formatdate(localtime=True)
    # The same after a crash between sending and noting it, so that mail systems can drop the repeat.
    message["Message-ID"] = f"<{digest[:32]}@{sender.partition('@')[2]}>"
    message["Auto-Submitted"] = "auto-generated"
    if any(alert.project for alert in alerts):
        lines += ["", "For today's figures, run `gridtally balance` or `idracct`."]
    if len(alerts) == 1:
        lines += ["", f"Alert: {printable(alerts[0].id)}"]
    message.set_content("\n".join(lines), cte="quoted-printable")
    return message

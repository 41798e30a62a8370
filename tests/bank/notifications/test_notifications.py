"""Alerts on their way to real SMTP and HTTP servers, which fail for a while."""

import email
import email.policy
import hmac
import json
import socket
import ssl
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme
import yaml
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from gridtally.api.tasks import start_task
from gridtally.app.startup import load_settings, open_books
from gridtally.bank.notifications.service import outbox
from gridtally.bank.notifications.service.notifier import Notifier
from gridtally.bank.notifications.tasks import tasks
from gridtally.ledger.alerts import ALERT, OUTBOX, raise_alerts
from gridtally_probe.wire.alerts_pb2 import Alert
from tests.centre import grant, job, set_clock, site
from tests.servers import read_topic, wait_for

ANN, BOB, OPS = "ann@example.org", "bob@example.org", "ops@example.org"
RECENTLY = int(time.time()) - 10 * 86_400


class MailServer:
    def __init__(self, **options):
        self.messages, self.refused = [], set()
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.controller = Controller(self, hostname="127.0.0.1", port=self.port, ready_timeout=60, **options)

    def __enter__(self):
        self.controller.start()
        return self

    def __exit__(self, *_):
        self.controller.stop()

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.refused:
            return f"450 <{address}>: mailbox busy"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.messages += [(address, message) for address in envelope.rcpt_tos]
        return "250 OK"

    def recipients(self):
        return sorted(address for address, _ in self.messages)


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.calls.append((self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
        self.server.may_answer.wait()
        self.send_response(self.server.status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def smtp():
    with MailServer() as server:
        yield server


@pytest.fixture
def hook():
    with ThreadingHTTPServer(("127.0.0.1", 0), Hook) as server:
        server.calls, server.status, server.may_answer = [], 204, threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}/hooks/s3cret"
        server.may_answer.set()
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.may_answer.set()
        server.shutdown()


class Office:
    """A centre that sends alerts, with a clock of its own."""

    def __init__(self, centre, smtp=None, webhooks=(), **mail):
        self.centre, self.ahead = centre, 0
        section = {"webhooks": list(webhooks)}
        if smtp:
            own = {"host": "127.0.0.1", "port": smtp.port, "from": "bank@example.org", "operators": OPS}
            section["email"] = own | mail
        path = centre.home / "settings.yaml"
        path.write_text(yaml.safe_dump({"notifications": section}))
        self.settings = centre.settings.model_copy(
            update={"notifications": load_settings(path).notifications}
        )

    def books(self):
        return set_clock(lambda: time.time() + self.ahead, open_books(self.centre.books.store))

    def round(self, after=0):
        """By a server that has just started: it knows only what is in the store."""
        self.ahead += after
        notifier = Notifier(self.books(), self.settings)
        return sum(notifier.deliver(channel).sent for channel in notifier.channels)

    def states(self):
        rows = self.centre.rows("notifications", "list")
        return sorted((each["recipient"], each["state"]) for each in rows if each["channel"] != "topic")


def astro(centre):
    users = {"ann": {"email": f"Ann <{ANN}>"}, "bob": {"email": BOB}, "eve": {"email": "eve@example.org"}}
    projects = {"astro": {"leaders": ["ann", "bob"], "members": ["eve"]}}
    grants = [grant("past", 10, "2020-01-01", "2020-12-31"), grant("now", 100, "2021-01-01", "2099-12-31")]
    centre.apply(site(users=users, projects=projects, grants=grants, alerts={"forecast_days": "off"}))


def silence(name="x"):
    return Alert(
        id=f"silent-source/{name}", kind="silent-source", date="2026-01-01", message=f"{name} is silent"
    )


def test_each_recipient_is_told_once_through_faults_restarts_and_replays(centre, smtp, hook):
    secrets = {"token_file": str(centre.write("t0ken\n")), "secret_file": str(centre.write("k3y\n"))}
    office = Office(centre, smtp, [{"url": hook.url, "name": "tickets", **secrets}])
    astro(centre)
    rows = [job(1, "2020-06-01T00:00", 20), job(2, RECENTLY, 80)]
    centre.load(*rows)
    smtp.refused, hook.status = {BOB}, 503
    office.round(after=60)
    assert smtp.recipients() == [ANN, OPS]
    assert "astro reached 75% of its 100.00 h of CPU" in smtp.messages[0][1]["Subject"]
    waiting = centre.rows("notifications", "list", "--pending")
    assert [each["detail"].split()[-1] for each in waiting if each["state"] == "retrying"] == ["(450)", "503"]

    tries = []
    for wait in (0, 60, 60, 60):
        office.round(after=wait)
        tries.append(len(hook.calls))
    assert tries == [1, 2, 2, 3]

    smtp.refused, hook.status = set(), 200
    assert office.round(after=240) == 2
    assert smtp.recipients() == [ANN, BOB, OPS]
    headers, body = hook.calls[-1]
    assert {each["Idempotency-Key"] for each, _ in hook.calls} == {"threshold/astro/CPU/75/now/1"}
    assert (json.loads(body)["threshold"], headers["Authorization"]) == (75, "Bearer t0ken")
    assert headers["X-Gridtally-Signature"] == f"sha256={hmac.new(b'k3y', body, 'sha256').hexdigest()}"

    # As after a crash between writing the outbox and writing the alert.
    store = centre.books.store
    store.delete(ALERT, [doc.id for doc in store.scan(ALERT)])
    centre.load(*rows)
    centre.run("sweep")
    assert len(centre.thresholds()) == 4
    assert office.round(after=3600) == 0
    assert [doc.tag for doc in store.scan(OUTBOX.name)] == ["done"] * 4
    kept = b"".join(doc.body for kind in (OUTBOX.name, outbox.DELIVERIES.name) for doc in store.scan(kind))
    assert not [
        word for word in (b"example.org", b"ann", b"bob", b"s3cret") if word in kept.replace(b"channel", b"")
    ]
    if centre.settings.kafka:
        published = [Alert.FromString(each) for each in read_topic(centre.settings.kafka, "alerts")]
        assert sorted(each.id for each in published) == [doc.id for doc in store.scan(OUTBOX.name)]


def test_an_import_that_crosses_three_thresholds_sends_one_and_a_top_up_rearms(embedded, smtp):
    office = Office(embedded, smtp, leaders=False)
    astro(embedded)
    for number, hours in enumerate([80, 12, 10]):
        embedded.load(job(number + 1, RECENTLY, hours))
        assert office.round() == 0
    assert office.round(after=60) == 1
    assert office.states() == [("operator", "sent"), ("operator", "skipped"), ("operator", "skipped")]

    embedded.run("grant", "add", "--project=astro", "--category=CPU", "--hours=100", "--reason=more")
    embedded.load(job(4, int(time.time()) - 1, 1 / 3600, 3600 * 50))
    office.round(after=60)
    assert [message["Subject"].split()[3] for _, message in smtp.messages] == ["100%", "75%"]


def test_switching_on_late_or_a_long_backfill_sends_no_flood(embedded, smtp):
    office = Office(embedded, smtp)
    raise_alerts(office.books(), [silence(number) for number in range(50)])
    assert office.round(after=4 * 86_400) == 0
    assert office.states() == [("operator", "skipped")] * 50
    for number in range(30):
        alert = Alert(
            id=f"t/{number}", kind="threshold", project=f"p{number}", threshold=75, date="2026-01-01"
        )
        alert.message = f"p{number} reached 75%"
        raise_alerts(office.books(), [alert])
        office.round(after=40)
    office.round(after=60)
    assert [message["Subject"] for _, message in smtp.messages] == [
        "[Gridtally] 22 alerts",
        "[Gridtally] 8 alerts",
    ]
    assert "".join(message.get_content() for _, message in smtp.messages).count("reached 75%") == 30


def test_servers_at_once_send_once_and_take_over_from_one_that_died(centre, hook):
    office = Office(centre, webhooks=[{"url": hook.url}])
    raise_alerts(office.books(), [silence(number) for number in range(6)])
    box = outbox.Mailbox(office.books(), outbox.Recipient("webhook", "127.0.0.1", hook.url))
    assert box.claim([silence(0)], hurry=False)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(office.round, [0] * 3))
    assert len(hook.calls) == 5
    office.round(after=outbox.LEASE_SECONDS)
    assert sorted(json.loads(body)["id"] for _, body in hook.calls) == [silence(n).id for n in range(6)]
    assert centre.rows("notifications", "list", "--pending") == []


def test_a_webhook_that_hangs_holds_up_no_mail(embedded, smtp, hook):
    office, stop = Office(embedded, smtp, [{"url": hook.url, "name": "slow"}]), threading.Event()
    hook.may_answer.clear()
    raise_alerts(office.books(), [silence()])
    for task in reversed(
        tasks(replace(office.centre.service, books=office.books(), settings=office.settings))
    ):
        start_task(task, stop)
    try:
        wait_for(lambda: office.states() == [("operator", "sent"), ("slow", "sending")])
        hook.may_answer.set()
        wait_for(lambda: not embedded.rows("notifications", "list", "--pending"))
    finally:
        stop.set()
    assert (smtp.recipients(), len(hook.calls)) == ([OPS], 1)


def test_cron_sends_when_the_mail_server_is_back_and_gives_up_on_a_dead_hook(embedded, hook):
    smtp = MailServer()
    office = Office(embedded, smtp, [{"url": hook.url, "name": "moved"}])
    hook.status = 307
    raise_alerts(office.books(), [silence()])
    said = embedded.run("notifications", "send", status=1).stderr
    assert "Connection refused" in said
    assert "webhook moved answered HTTP 307" in said
    with smtp:
        assert [each["waiting"] for each in embedded.rows("notifications", "send")] == [1, 1]
        assert [each["sent"] for each in embedded.rows("notifications", "send", "--now", status=1)] == [1, 0]
    office.round(after=73 * 3600)
    assert office.states() == [("moved", "failed"), ("operator", "sent")]
    assert len(hook.calls) == 2


def test_names_stay_text_in_headers(embedded, smtp, hook):
    office = Office(embedded, smtp, [{"url": hook.url, "name": "hook"}])
    name = "météo =?utf-8?q?=0D=0ABcc:_x@example.org?="
    users = {"ann": {"email": f"{ANN}\r\nBcc: x@example.org"}, "bob": {"email": BOB.upper()}}
    embedded.apply(site(users=users, projects={name: {"leaders": ["ann", "bob"]}}))
    text = f"{name}\r\nBcc: x@example.org"
    raise_alerts(
        office.books(), [Alert(id=text, kind="expiry", project=name, date="2026-01-01", message=text)]
    )
    office.round()
    assert smtp.recipients() == [BOB.upper(), OPS]
    for headers in (smtp.messages[0][1], hook.calls[0][0]):
        assert "Bcc" not in headers
    assert "météo" in smtp.messages[0][1]["Subject"]
    assert json.loads(hook.calls[0][1])["id"] == text
    assert ("leader", "skipped") in office.states()


@pytest.mark.filterwarnings("ignore::UserWarning:aiosmtpd", "ignore::DeprecationWarning:aiosmtpd")
@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_a_test_message_goes_over_tls_with_a_login(embedded, security):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)

    def check(server, session, envelope, mechanism, given):
        return AuthResult(success=tuple(given) == (b"bank", b"right"), handled=False)

    tls = {"tls_context": context} if security == "starttls" else {"ssl_context": context}
    with MailServer(
        authenticator=check, auth_required=True, auth_require_tls="tls_context" in tls, **tls
    ) as smtp:

        def test(password, status, **trust):
            login = {"user": "bank", "password_file": str(embedded.write(password))}
            Office(embedded, smtp, security=security, **login, **trust)
            return embedded.run("notifications", "test", status=status).output

        ca_file = str(embedded.write(authority.cert_pem.bytes()))
        assert "certificate verify failed" in test("right", 1)
        assert "refused the login (535)" in test("wrong", 1, ca_file=ca_file)
        assert "sent" in test("right", 0, ca_file=ca_file)
    assert smtp.recipients() == [OPS]


def test_a_webhook_that_is_down_is_named_without_its_url(embedded):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        Office(embedded, webhooks=[{"url": f"http://127.0.0.1:{closed.getsockname()[1]}/s3cret"}])
        [row] = embedded.rows("notifications", "test", status=1)
    assert row["detail"] == "webhook 127.0.0.1: Connection refused"


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ("{}", "the settings have no"),
        ("{email: {from: 'a b'}}", "not a plain address"),
        ("{email: {from: a@b, user: u}}", "go together"),
        ("{email: {from: a@b, host: mail.invalid, security: none, user: u, password_file: p}}", "clear text"),
        ("{webhooks: [{url: 'http://hooks.invalid/', token_file: t}]}", "clear text"),
        ("{webhooks: [{url: 'hooks.invalid'}]}", "should be http"),
    ],
)
def test_bad_settings_are_named(embedded, section, message):
    (embedded.home / "settings.yaml").write_text(f"notifications: {section}")
    assert message in embedded.run("notifications", "send", status=1).output

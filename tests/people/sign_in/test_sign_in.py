import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
import urllib3
from werkzeug.routing import Rule

from gridtally.api.http import HttpServer, Listener
from gridtally.ledger.context import Caller
from gridtally.people.sign_in import service as sessions
from gridtally.people.sign_in.gate import create_portal
from gridtally.values.models import parse_yaml
from gridtally_probe.errors import InputError
from tests.centre import set_clock
from tests.settings import Settings
from tests.web.portal import Portal, Visitor
from tests.web.stories import NOW, fill

OPEN_TO_ALL = {"/static/<path:filename>", "/sign-in", "/sign-out"}
FOR_STAFF = {"/cluster", "/operations"}
ASKED = {"name": "astro", "project": "astro", "id": "1", "month": "2026-03"}
SECRET = "the-secret-of-the-proxy"
PROOF = {"X-Gridtally-Proxy-Secret": SECRET}


def configure(centre, text):
    portal = parse_yaml(Settings, text.encode(), "settings.yaml").portal
    centre.service = replace(centre.service, settings=Settings(portal=portal))


def behind_a_proxy(centre, proxies="[]", secret_file=None):
    keys = f"proxies: {proxies}, secret_file: {secret_file or centre.write(SECRET)}"
    configure(centre, f"portal: {{sign_on: {{header: X-Remote-User, operators: [root], {keys}}}}}")


def test_every_route_has_an_access_rule_and_keeps_to_it(embedded):
    portal = Portal(fill(embedded))
    rules = portal.app.extensions["roles"]
    routes = [route for route in portal.app.url_map.iter_rules() if route.rule not in OPEN_TO_ALL]
    assert {route.endpoint for route in routes} == rules.keys()
    assert all(
        rules[route.endpoint] == {"operator", "auditor"} for route in routes if route.rule in FOR_STAFF
    )
    expired = portal.visitor()
    set_clock(NOW + 12 * 3600, embedded.books)
    logins = {"operator": None, "auditor": None, "leader": "ann", "user": "ann"}
    visitors = {role: portal.visitor(role, login) for role, login in logins.items()}
    for route in routes:
        _, path = route.build({name: 1 if name == "number" else "astro" for name in route.arguments})
        assert route.methods <= {"GET", "HEAD", "OPTIONS", "POST"}
        if "POST" in route.methods:
            assert [nobody.client.post(path).status_code for nobody in (portal.stranger(), expired)] == [
                401
            ] * 2
            # Whatever the role, a form that the portal has not sealed is refused.
            assert {visitor.client.post(path, data=ASKED).status_code for visitor in visitors.values()} == {
                403
            }
        for nobody in (portal.stranger(), expired):
            assert "gridtally login" in nobody.open(path, status=401, query_string=ASKED).text
        for role, visitor in visitors.items():
            response = visitor.client.get(path, query_string=ASKED)
            is_allowed = role in rules[route.endpoint]
            assert response.status_code in ((200, 400, 404) if is_allowed else (403,)), (path, role)
            assert "default-src 'none'" in response.headers["Content-Security-Policy"]
            assert response.cache_control.no_store
            assert role in ("operator", "auditor") or "zed" not in response.text
    for options in (["probe", "--site", "north"], ["peer", "--all-projects"]):
        token = embedded.run("token", "create", "--role", *options).stdout.strip()
        assert embedded.run("login", env={"GRIDTALLY_TOKEN": token}, status=1).stderr == (
            f"Error: `gridtally login` was refused: you have the role {options[0]}, but this needs the role "
            "auditor, leader, operator or user\n"
        )

    portal.app.url_map.add(Rule("/forgotten", endpoint="forgotten"))
    portal.app.view_functions["forgotten"] = lambda: "the books"
    visitors["operator"].open("/forgotten", status=403)


def test_a_user_cannot_open_another_project_or_learn_that_it_exists(embedded):
    bob = Portal(fill(embedded)).visitor("user", "bob")
    for url in (
        "/project?name={}",
        "/?project={}",
        "/projects?project={}",
        "/invoice.csv?month=2026-03&name={}",
    ):
        real, invented = (bob.open(url.format(name), status=403).text for name in ("bio", "geo"))
        assert real.replace("bio", "geo") == invented
    assert all("bio" not in bob.open(url).text for url in ("/", "/projects", "/jobs"))


def test_a_link_works_once_and_briefly_and_a_session_ends_with_its_token(centre):
    portal = Portal(fill(centre))
    token = portal.token("user", "bob")
    link, late, unopened = (portal.link(token) for _ in range(3))
    bob = portal.stranger()
    answer = bob.follow(link)
    assert answer.location == "/"
    assert {"HttpOnly", "SameSite=Lax"} <= set(answer.headers["Set-Cookie"].split("; "))
    secret = answer.headers["Set-Cookie"].split(";")[0].split("=")[1]
    stored = b"".join(
        doc.id.encode() + doc.body for doc in centre.books.store.scan(sessions.LINKS_AND_SESSIONS.name)
    )
    assert all(text.encode() not in stored for text in (token, secret, link.split("=")[1]))
    assert portal.stranger().follow(link).location == "/sign-in?refused=1"
    assert portal.stranger().follow(f"/sign-in?code={secret}").location == "/sign-in?refused=1"
    set_clock(NOW + 300, centre.books)
    assert portal.stranger().follow(late).location == "/sign-in?refused=1"
    bob.open("/")

    set_clock(NOW, centre.books)
    [listed] = centre.rows("token", "list")
    centre.run("token", "revoke", listed["id"])
    assert "ended with its token" in bob.open("/", status=401).text
    assert portal.stranger().follow(unopened).location == "/sign-in?refused=1"


def test_signing_out_or_a_new_admin_token_ends_a_session_on_the_server(embedded):
    portal = Portal(embedded)
    operator = portal.stranger()
    cookie = operator.follow(portal.link()).headers["Set-Cookie"].split(";")[0].split("=")
    copy, later = (
        portal.stranger(),
        Visitor(create_portal(embedded.service, "new", "127.0.0.1:7480", "http://localhost:7480")),
    )
    for browser in (copy, later):
        browser.client.set_cookie(*cookie)
    later.open("/jobs", status=401)
    assert operator.client.post("/sign-out", headers={"Sec-Fetch-Site": "same-site"}).status_code == 403
    copy.open("/jobs")
    assert operator.client.post("/sign-out").location == "/sign-in"
    copy.open("/jobs", status=401)


def test_a_token_named_admin_keeps_no_session_of_a_replaced_admin_token_alive(embedded):
    portal = Portal(embedded)
    embedded.run("token", "create", "--role", "operator", "--name", "admin")
    operator = portal.stranger()
    cookie = operator.follow(portal.link("admin-secret")).headers["Set-Cookie"].split(";")[0].split("=")
    later = Visitor(create_portal(embedded.service, "new", "127.0.0.1:7480", "http://localhost:7480"))
    later.client.set_cookie(*cookie)

    operator.open("/jobs")
    assert "ended with the admin token" in later.open("/jobs", status=401).text


def test_a_session_of_a_munge_operator_ends_when_the_settings_drop_them(embedded):
    portal = Portal(embedded)
    embedded.service = replace(embedded.service, settings=Settings(server={"munge": {"operators": ["ann"]}}))
    link, _ = sessions.create_link(embedded.service.context_for(Caller("ann", "operator", login="ann")))
    ann, afterwards = Portal(embedded).stranger(), portal.stranger()
    afterwards.client.set_cookie(
        *ann.follow(f"/sign-in?code={link}").headers["Set-Cookie"].split(";")[0].split("=")
    )
    ann.open("/operations")
    afterwards.open("/operations", status=401)


def test_one_caller_holds_a_bounded_number_of_passes(embedded, monkeypatch):
    monkeypatch.setattr(sessions, "MAX_LINKS_AND_SESSIONS", 3)
    portal = Portal(embedded)
    for _ in range(6):
        portal.link()
    assert len(list(embedded.books.store.scan(sessions.LINKS_AND_SESSIONS.name))) == 3


def test_on_loopback_only_its_own_host_names_are_answered(embedded):
    stranger = Portal(embedded, "https://hours.example").stranger()
    for host in ("localhost", "localhost:9000", "127.0.0.1:7480", "[::1]:7480", "[::1]", "Hours.Example"):
        stranger.open("/sign-in", headers={"Host": host})
    for host in ("other.example:7480", "localhost.other.example", "unix:1"):
        assert "portal.url" in stranger.open("/sign-in", status=400, headers={"Host": host}).text


def test_the_proxy_header_counts_only_when_configured_and_only_from_the_proxy(embedded):
    fill(embedded)

    def through(address, login):
        return {"headers": {"X-Remote-User": login} | PROOF, "environ_base": {"REMOTE_ADDR": address}}

    Portal(embedded).stranger().open("/", status=401, **through("127.0.0.1", "ann"))
    behind_a_proxy(embedded, "192.0.2.0/30")
    visitor = Portal(embedded, "https://example.org/hours").stranger()
    visitor.open("/hours/", status=401, **through("192.0.2.4", "root"))
    visitor.open("/hours/", status=401, **through("192.0.2.1", "bob, root"))
    visitor.open("/hours/operations", **through("::ffff:192.0.2.1", "root"))
    visitor.open("/hours/operations", status=403, **through("192.0.2.1", "ann"))
    for login, runs in (("ann", 10), ("bob", 5)):
        listed = visitor.open("/jobs", **through("192.0.2.1", login))
        assert len(listed.table("Jobs")) == runs
        assert listed.link("10").startswith("/hours/job?")


@pytest.mark.parametrize("proxies", ["[127.0.0.1]", "[]"])
def test_a_local_user_cannot_pose_as_the_proxy(embedded, proxies):
    behind_a_proxy(embedded, proxies)
    server = HttpServer(Listener("portal", "127.0.0.1:0", Portal(embedded).app), embedded.settings.server)
    server.start()

    def status(headers):
        return urllib3.request("GET", f"{server.url}/operations", headers=headers).status

    try:
        root = {"X-Remote-User": "root"}
        assert status(root) == status(root | {"X-Forwarded-For": "127.0.0.1"}) == 401
        for guess in ("", SECRET[:-1], SECRET + "x", "é"):
            assert status(root | {"X-Gridtally-Proxy-Secret": guess}) == 401
        assert status(root | PROOF) == 200
        # A proxy passes on the browser's own headers too.
        assert status({"X-Remote-User": "ann", "X_Remote_User": "root"} | PROOF) == 403
        assert status({"X_Remote_User": "root"} | PROOF) == 401
    finally:
        server.stop()


def test_a_proxy_secret_that_proves_nothing_is_refused(embedded):
    with tempfile.NamedTemporaryFile(dir="/tmp") as file:
        path = Path(file.name)
        behind_a_proxy(embedded, secret_file=path)
        for text, mode, cause in (("", 0o600, "empty"), ("short", 0o600, "16 or"), (SECRET, 0o644, "chmod")):
            path.write_text(text)
            path.chmod(mode)
            with pytest.raises(InputError, match=cause):
                Portal(embedded)


@pytest.mark.parametrize(
    ("section", "cause"),
    [
        ("{sign_on: {header: X-User}}", "secret_file"),
        ("{sign_on: {header: X-User, proxies: [127.0.0.1]}}", "secret_file.*X-Gridtally-Proxy-Secret"),
        ("{sign_on: {header: X-User, proxies: [0.0.0.0/0]}}", "anyone"),
        ("{sign_on: {header: X-User, proxies: [proxy.example]}}", "proxy.example"),
        ("{url: hours.example}", "https://"),
    ],
)
def test_unsafe_or_mistyped_settings_are_refused(embedded, section, cause):
    with pytest.raises(InputError, match=cause):
        configure(embedded, f"portal: {section}")

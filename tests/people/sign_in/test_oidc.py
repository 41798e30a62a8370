"""People sign in at a real OpenID Connect provider, or through a real nginx."""

import json
import logging
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import NamedTemporaryFile
from types import SimpleNamespace

import pytest
import requests
from playwright.sync_api import sync_playwright
from yarl import URL

from gridtally.api.http import HttpServer
from gridtally.people.sign_in import provider as provider_module
from gridtally.people.sign_in.gate import create_portal
from gridtally.people.sign_in.rules import identity_in, page_to_return_to
from gridtally.people.sign_in.settings import OidcSettings
from gridtally.people.sign_in.tasks import listeners
from gridtally.values.models import parse_yaml
from gridtally_probe.errors import AccessError, InputError
from tests.api.rig import ADMIN, Authority
from tests.centre import set_clock
from tests.people.sign_in import servers
from tests.settings import Settings
from tests.web.browser import CHROMIUM, QUIET
from tests.web.portal import Shown, text_of
from tests.web.stories import NOW, fill

GROUPS = {"ann": ["physics"], "bob": [], "amara": ["physics", "hpc-accounting"], "stranger": ["physics"]}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """The portal is at localhost and the provider at 127.0.0.1, which a browser takes for two sites."""
    folder, port = tmp_path_factory.mktemp("provider"), servers.free_port()
    authority, url = Authority(folder), f"https://localhost:{port}/hours"
    certificate = authority.issue("provider")
    with servers.glewlwyd(folder, certificate, authority.ca_file, f"{url}/sign-in", GROUPS) as issuer:
        yield SimpleNamespace(
            issuer=issuer, url=url, port=port, ca_file=authority.ca_file, authority=authority
        )


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=CHROMIUM or pytest.skip("no chromium on PATH"), args=QUIET
        )


def secret_file(centre, secret):
    path = centre.write(f"{secret}\n")
    path.chmod(0o600)
    return str(path)


def with_oidc(centre, lab, secret=servers.CLIENT_SECRET, **changes):
    oidc = {"issuer": lab.issuer, "client_id": "gridtally", "client_secret_file": secret_file(centre, secret)}
    oidc |= {"ca_file": lab.ca_file, "operator_groups": ["hpc-accounting"]} | changes
    return replace(
        centre.service, settings=Settings(portal={"url": lab.url, "listen": "127.0.0.1:0", "oidc": oidc})
    )


@contextmanager
def behind_nginx(service, lab, folder, directives=""):
    [listener] = listeners(service, ADMIN)
    server = HttpServer(listener, service.settings.server)
    server.start()
    location = f"location /hours/ {{ proxy_pass {server.url}; {directives} }}"
    try:
        with servers.nginx(folder, lab.authority.issue("portal", "localhost"), lab.port, location):
            yield server.url
    finally:
        server.stop()


def new_page(browser, **options):
    page = browser.new_page(ignore_https_errors=True, **options)
    page.set_default_timeout(120_000)
    return page


class Visitor:
    """Does what a browser would, and lets a test change the addresses on the way."""

    def __init__(self, centre, lab, **changes):
        self.centre, self.lab = centre, lab
        self.app = create_portal(with_oidc(centre, lab, **changes), ADMIN, "127.0.0.1:7480", lab.url)
        self.client = self.app.test_client()

    def get(self, url, status):
        response = self.client.get(url if "://" in url else self.lab.url + url)
        assert response.status_code == status, response.text
        return response

    def begin(self, page="/"):
        return URL(self.get(str(URL("/sign-in").with_query(next=page)), 303).location)

    def answer(self, at_provider, login):
        with servers.signed_in(self.lab.issuer, self.lab.ca_file, login) as session:
            return session.get(f"{at_provider}&g_continue", allow_redirects=False).headers["Location"]

    def sign_in(self, login, status=303, page="/"):
        return self.get(self.answer(self.begin(page), login), status)

    def who(self):
        return text_of(Shown(self.get("/projects", 200)).html.select_one(".caller span"))


@pytest.mark.servers
def test_a_leader_signs_in_in_a_browser_returns_to_her_page_and_signs_out(embedded, lab, browser, tmp_path):
    asked = f"{lab.url}/jobs?project=astro&user=bob"
    with behind_nginx(with_oidc(fill(embedded), lab, title="Example University"), lab, tmp_path):
        page = new_page(browser)
        assert page.goto(asked).status == 401
        page.get_by_role("link", name="Sign in with Example University").click()
        page.fill("#username", "ann")
        page.fill("#password", servers.PASSWORD)
        page.keyboard.press("Enter")
        page.get_by_role("button", name="Continue").click()
        page.wait_for_url(asked)
        assert "ann · leader" in page.inner_text("header")
        assert "bob" in page.inner_text("tbody")
        [cookie] = page.context.cookies(f"{lab.url}/")
        assert (cookie["secure"], cookie["httpOnly"], cookie["sameSite"], cookie["path"]) == (
            True,
            True,
            "Lax",
            "/hours",
        )

        page.get_by_role("button", name="Sign out").click()
        page.get_by_text("You are signed out here").wait_for()
        page.get_by_role("link", name="Sign in with").click()
        page.wait_for_url("**/login.html?*prompt=login*")
        page.context.add_cookies([cookie])
        assert page.goto(asked).status == 401
        page.close()


@pytest.mark.servers
def test_a_real_proxy_names_the_visitor_and_nobody_else_can(embedded, lab, browser, tmp_path):
    secret = "the-secret-of-the-proxy"
    sign_on = {
        "header": "X-Remote-User",
        "secret_file": secret_file(embedded, secret),
        "operators": ["amara"],
    }
    settings = Settings(portal={"url": lab.url, "listen": "127.0.0.1:0", "sign_on": sign_on})
    directives = f"""
        auth_basic hours; auth_basic_user_file {embedded.write("bob:{PLAIN}word")};
        proxy_set_header X-Remote-User $remote_user; proxy_set_header X-Gridtally-Proxy-Secret {secret};"""
    with behind_nginx(
        replace(fill(embedded).service, settings=settings), lab, tmp_path, directives
    ) as direct:
        posing = {"X-Remote-User": "amara", "X_Remote_User": "amara"}
        page = new_page(
            browser, http_credentials={"username": "bob", "password": "word"}, extra_http_headers=posing
        )
        page.goto(f"{lab.url}/")
        page.get_by_role("navigation").get_by_role("link", name="Jobs").click()
        page.wait_for_url(f"{lab.url}/jobs*")
        assert "bob · user" in page.inner_text("header")
        assert "Sign out" not in page.inner_text("header")
        assert page.goto(f"{lab.url}/operations").status == 403
        page.close()
        with requests.Session() as script:
            script.trust_env, script.verify = False, lab.ca_file
            assert [script.get(f"{url}/jobs", headers=posing).status_code for url in (lab.url, direct)] == [
                401,
                401,
            ]


@pytest.mark.servers
def test_roles_follow_the_registry_and_the_groups_until_the_session_ends(centre, lab):
    visitor = Visitor(fill(centre), lab)
    visitor.sign_in("amara")
    assert visitor.who() == "amara · operator"
    for changes, status in (({"operator_groups": []}, 403), ({"issuer": f"{lab.issuer}/other"}, 401)):
        restarted = Visitor(centre, lab, **changes)
        restarted.client._cookies = visitor.client._cookies
        restarted.get("/operations", status)

    visitor.sign_in("bob")
    assert visitor.who() == "bob · user"
    centre.run("member", "add", "bob", "--project", "bio", "--role", "leader")
    assert visitor.who() == "bob · leader"
    set_clock(NOW + 12 * 3600, centre.books)
    assert "Sign in with single sign-on" in visitor.get("/projects", 401).text


@pytest.mark.servers
def test_an_unknown_or_erased_person_is_told_whom_to_ask_and_leaves_no_trace(embedded, lab):
    visitor = Visitor(fill(embedded), lab)
    assert "knows you as stranger, but this centre does not yet" in visitor.sign_in("stranger", 403).text
    assert json.loads(embedded.run("person", "export", "stranger").stdout) == []

    visitor.sign_in("bob")
    assert "session" in {item["kind"] for item in json.loads(embedded.run("person", "export", "bob").stdout)}
    embedded.run("person", "erase", "bob", "--reason", "asked")
    visitor.get("/projects", 401)
    assert "ask its operators to admit your login" in visitor.sign_in("bob", 403).text
    assert json.loads(embedded.run("person", "export", "bob").stdout) == []


@pytest.mark.servers
def test_an_answer_counts_once_and_only_for_the_attempt_that_asked_for_it(embedded, lab):
    visitor, other = Visitor(fill(embedded), lab), Visitor(embedded, lab)
    answer = visitor.answer(visitor.begin(), "amara")
    assert "another browser" in other.get(answer, 400).text
    for name in ("nonce", "code_challenge"):
        foreign = other.answer(other.begin().update_query({name: visitor.begin().query[name]}), "amara")
        assert "could not confirm who you are" in other.get(foreign, 503).text
    refusal = (
        f"/sign-in?state={other.begin('/jobs').query['state']}&error=access_denied&error_description=call+us"
    )
    refused = Shown(other.get(refusal, 403))
    assert "cancelled" in refused.text
    assert "call us" not in refused.response.text
    assert URL(refused.link("Sign in with single sign-on")).query["next"] == "/jobs"
    other.get("/projects", 401)

    first_tab, second_tab = visitor.begin("/jobs"), visitor.begin("//example.org/")
    visitor.get(answer, 400)  # Only the three latest attempts are kept.
    answer = visitor.answer(first_tab, "ann")
    assert visitor.get(answer, 303).location == "/hours/jobs"
    visitor.get(answer, 400)
    assert visitor.get(visitor.answer(second_tab, "ann"), 303).location == "/hours/"


@pytest.mark.servers
def test_a_provider_that_is_down_or_set_wrongly_gives_a_clear_page_and_no_secret_is_logged(
    embedded, lab, caplog
):
    caplog.set_level(logging.DEBUG)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for changes, cause in (
            ({"issuer": f"https://127.0.0.1:{closed.getsockname()[1]}"}, "Connection refused"),
            ({"ca_file": Authority(embedded.folder / "other").ca_file}, "CERTIFICATE_VERIFY_FAILED"),
            ({"issuer": f"{lab.issuer}/"}, "does not match"),
        ):
            page = Shown(Visitor(embedded, lab, **changes).get("/sign-in?next=/jobs", 503))
            assert "The sign-in provider" in page.text
            assert URL(page.link("Sign in with single sign-on")).query["next"] == "/jobs"
            assert cause in caplog.text
    Visitor(embedded, lab, secret="a mistyped secret").sign_in("amara", 503)
    Visitor(embedded, lab).sign_in("amara")
    assert "a mistyped secret" not in caplog.text
    assert servers.CLIENT_SECRET not in caplog.text


def test_a_provider_that_hangs_holds_only_a_few_threads(embedded, monkeypatch):
    monkeypatch.setattr(provider_module, "MAX_AT_ONCE", 1)
    with socket.create_server(("127.0.0.1", 0)) as silent, ThreadPoolExecutor() as pool:
        issuer, ca_file = f"https://127.0.0.1:{silent.getsockname()[1]}", Authority(embedded.folder).ca_file
        visitor = Visitor(embedded, SimpleNamespace(issuer=issuer, url="https://localhost", ca_file=ca_file))
        first = pool.submit(visitor.app.test_client().get, "/sign-in?next=/")
        with silent.accept()[0]:
            assert "Too many people are waiting" in visitor.get("/sign-in?next=/", 503).text
        assert "cannot be reached" in first.result().text


@pytest.mark.parametrize(
    "asked",
    [
        "//example.org",
        "https://example.org",
        "/\\example.org",
        "/\t/example.org",
        "/../x",
        "/%2E%2e/x",
        "",
        "/" + "x" * 1000,
        "/sign-in?code=x",
        "/%73ign-in?code=x",
        "/jobs\r\nSet-Cookie: a=b",
    ],
    ids=lambda asked: ascii(asked[:20]),
)
def test_nobody_is_sent_out_of_the_portal(asked):
    assert page_to_return_to(asked) == "/"
    assert page_to_return_to("/jobs?user=a%20b&x=//") == "/jobs?user=a%20b&x=//"


def test_claims_become_a_login_only_as_the_settings_say():
    keys = {
        "issuer": "https://example.org",
        "client_id": "x",
        "client_secret_file": "x",
        "operator_groups": ["ops"],
    }
    settings = OidcSettings(**keys, login_claim="email", login_suffix="@example.org")
    good = {"email": "ann@Example.org", "email_verified": True}
    for groups, kept in ((["ops", "other", {}], ["ops"]), ("ops", ["ops"]), ("devops", []), (None, [])):
        assert identity_in(good | {"groups": groups}, settings) == ("ann", kept)
    for changes, cause in (
        ({"email_verified": "false"}, "not verified"),
        ({"email": "ann@example.org.example"}, "only accounts that end with"),
        ({"email": "@example.org"}, "cannot be a login"),
        ({"email": ["ann@example.org"]}, "did not tell us your email"),
    ):
        with pytest.raises(AccessError, match=cause):
            identity_in(good | changes, settings)


def test_unsafe_settings_are_refused(embedded, request):
    request.addfinalizer((public := NamedTemporaryFile()).close)  # noqa: SIM115

    def portal(url="https://example.org", issuer="https://example.org", mode=0o600, secret="s"):
        (path := Path(public.name)).write_text(secret)
        path.chmod(mode)
        oidc = {"issuer": issuer, "client_id": "x", "client_secret_file": str(path)}
        settings = parse_yaml(
            Settings, json.dumps({"portal": {"url": url, "oidc": oidc}}).encode(), "settings.yaml"
        )
        return create_portal(replace(embedded.service, settings=settings), ADMIN, "127.0.0.1:7480", url)

    assert portal().test_client().get("/").status_code == 401
    for changes, cause in (
        ({"url": "http://example.org"}, "needs a `url` with https"),
        ({"issuer": "http://example.org"}, "should be like https://"),
        ({"secret": "\n"}, "empty"),
        ({"mode": 0o644}, "chmod o="),
    ):
        with pytest.raises(InputError, match=cause):
            portal(**changes)

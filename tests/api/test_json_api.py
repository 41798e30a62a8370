"""A script reads the books over HTTP, with the token that its owner has."""

import json
from contextlib import ExitStack

import pytest
import urllib3
from google.protobuf import json_format
from google.protobuf.message_factory import GetMessageClass
from jsonschema import Draft202012Validator
from openapi_spec_validator import validate
from werkzeug.exceptions import TooManyRequests

from gridtally.api import routing
from gridtally.api.http import HttpServer, Listener
from gridtally.api.json_api import limits
from gridtally.api.json_api.requests import reading_methods
from gridtally.app.features import FEATURES
from gridtally.ledger.context import Caller
from gridtally.people.sign_in.gate import create_portal
from tests.api.rig import ADMIN, populate, token
from tests.centre import at, set_clock
from tests.people.access.test_roles import METHODS, RECORD, REQUESTS, ask

OFFERED = reading_methods(FEATURES)


def client_of(centre, url="http://localhost:7480"):
    client = create_portal(centre.service, ADMIN, "127.0.0.1:7480", url).test_client()

    def get(path, secret=ADMIN, status=200, method="GET", **query):
        headers = {"Authorization": f"Bearer {secret}"} if secret else {}
        path = path if path.startswith("/") else f"/api/v1/{path}"
        response = client.open(path, method=method, headers=headers, query_string=query or None)
        assert (response.status_code, response.mimetype) == (status, "application/json"), response.text
        return response

    return get


@pytest.fixture
def get(embedded):
    return client_of(populate(embedded))


def query_of(request):
    pairs = {name: value for name, value in request.items() if name != "record"}
    record = request.get("record", {})
    return pairs | {f"record.{key}": json.dumps(v) if key == "attempts" else v for key, v in record.items()}


def test_a_script_pages_through_the_figures_of_the_command_on_a_real_server(centre):
    portal = create_portal(populate(centre).service, ADMIN, "127.0.0.1:0", "http://localhost")
    server = HttpServer(Listener("portal", "127.0.0.1:0", portal), centre.settings.server)
    server.start()
    headers = {"Authorization": f"Bearer {token(centre, 'user', '--login', 'bob')}"}
    query, rows = {"by": "user", "selection.projects": "astro", "page_size": "2"}, []
    try:
        while query.get("page_token") != "":
            page = urllib3.request(
                "GET", f"{server.url}/api/v1/GetUsage", fields=query, headers=headers
            ).json()
            rows += [(*row["keys"], int(row["cpu_seconds"])) for row in page["rows"]]
            query["page_token"] = page["next_page_token"]
        assert urllib3.request("GET", f"{server.url}/api/v1/GetUsage?by={'x' * 33_000}").status == 414
    finally:
        server.stop()
    listed = centre.rows("usage", "--by", "user", "--project", "astro")
    assert rows == [(row["user"], row["cpu_seconds"]) for row in listed]
    assert len(rows) == 3


def test_every_answer_is_the_rpcs_fits_the_valid_description_and_changes_nothing(embedded, get, monkeypatch):
    document = get("openapi.json", secret="").json
    validate(document)
    assert set(document["paths"]) == {f"/{name}" for name in OFFERED}
    assert {"GetUsage", "GetBalances", "ListJobs", "GetInvoice", "ExplainJob"} <= set(OFFERED)
    set_clock(at("2026-06-01T00:00"))
    get("GetParts")  # This makes the installation's id, on first use.
    written = []
    for action in ("put", "delete", "put_runs"):
        monkeypatch.setattr(embedded.books.store, action, lambda *arguments: written.append(arguments) or [])
    for name in OFFERED.keys() - {"ListPeerJobs"}:
        answer = get(name, **query_of(REQUESTS.get(name, {}))).json
        described = document["paths"][f"/{name}"]["get"]["responses"]["200"]["content"]["application/json"]
        Draft202012Validator(described["schema"] | {"components": document["components"]}).validate(answer)
        request = GetMessageClass(METHODS[name].input_type)(**REQUESTS.get(name, {}))
        direct = ask(embedded, Caller("admin", "operator"), request)
        assert json_format.ParseDict(answer, type(direct)()) == direct, name
    assert not [arguments for arguments in written if arguments[-1]]


def test_no_other_rpc_is_reached_even_by_an_operator(get, monkeypatch):
    monkeypatch.setattr(routing, "answer", lambda *_: pytest.fail("an RPC was reached"))
    others = METHODS.keys() - OFFERED.keys()
    assert {"CreateToken", "Verify", "SizeJob", "CreateSignInLink", "ReadFacts", "Submit"} <= others
    for name in others:
        assert "only read" in get(name, status=404).json["error"]
    for method in ("POST", "PUT", "DELETE"):
        get("GetUsage", method=method, status=405)


def test_the_tokens_and_rights_are_those_of_grpc(embedded, get):
    ann = token(embedded, "user", "--login", "ann")
    assert [balance["project"] for balance in get("GetBalances", ann, at="2026-06-01").json["balances"]] == [
        "astro"
    ]
    get("GetBalances", ann, status=403, projects="skunkworks")
    get("ListTokens", ann, status=403)
    embedded.run("token", "revoke", embedded.rows("token", "list")[0]["id"])
    for secret in (ann, "", "wrong"):
        assert get("GetBalances", secret, status=401).headers["WWW-Authenticate"] == "Bearer"


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("selection.project=astro", "selection.projects"),
        ("projects=astro", "no parameter 'projects'"),
        ("page_size=many", "page_size cannot be read"),
        ("page_size=-1", "page_size cannot be read"),
        ("page_size=1&page_size=2", "only once"),
        ("compare=perhaps", "true or false"),
        ("filters=group", "filters cannot be read"),
        ("filters=[1]", "filters cannot be read"),
        pytest.param("filters=" + "[" * 5000, "filters cannot be read", id="nested"),
        ("selection.from_date=soon", "soon"),
    ],
)
def test_a_wrong_parameter_is_named(embedded, query, cause):
    assert cause in client_of(embedded)(f"GetUsage?{query}", status=400).json["error"]


def test_lists_and_messages_are_parameters_too_also_below_a_proxys_path(embedded):
    get = client_of(populate(embedded), "https://example.org/hours")
    query = {"by": ["project", "state"], "selection.projects": ["astro", "bio"], "selection.users": "bob"}
    for path in ("/hours/api/v1/GetUsage", "/api/v1/GetUsage"):
        for state, projects in (("COMPLETED", ["astro", "bio"]), ("FAILED", [])):
            rows = get(path, **query, filters=json.dumps([{"dimension": "state", "values": [state]}])).json[
                "rows"
            ]
            assert [row["keys"] for row in rows] == [[project, state] for project in projects]
    assert get("QuoteJob", **query_of({"record": RECORD})).json["explanation"]["job"]["cpu_seconds"] == "9"


def test_a_caller_who_asks_too_often_waits_and_others_do_not(embedded, get, monkeypatch):
    monkeypatch.setattr(limits, "MAX_PER_MINUTE", 3)
    ann = token(embedded, "user", "--login", "ann")
    for second, status in ((0, 200), (10, 200), (10, 200), (20, 429), (60, 200), (61, 429)):
        set_clock(1_800_000_000 + second)
        response = get("GetCaller", ann, status=status)
    assert response.headers["Retry-After"] == "9"
    get("GetCaller")


def test_a_caller_has_only_a_few_requests_at_once():
    shared, ann = limits.Limits(), Caller("ann", "user")
    for _ in range(2):
        with ExitStack() as running:
            for _ in range(limits.MAX_AT_ONCE):
                running.enter_context(shared.admitting(ann, 0))
            running.enter_context(shared.admitting(Caller("bob", "user"), 0))
            with pytest.raises(TooManyRequests):
                running.enter_context(shared.admitting(ann, 0))


def test_a_filter_that_would_be_misread_or_ignored_is_refused(embedded):
    get = client_of(embedded)
    for projects in ("astro,bio", ""):
        assert "repeat the parameter" in get(f"GetUsage?selection.projects={projects}", status=400).text
    for path in ("/api/v1", "/api/v1/", "/api/v1/no/such"):
        assert "openapi.json lists them" in get(path, status=404).text
    client = create_portal(embedded.service, ADMIN, "127.0.0.1:7480", "http://localhost:7480").test_client()
    with_body = client.get(
        "/api/v1/GetUsage", json={"by": ["user"]}, headers={"Authorization": f"Bearer {ADMIN}"}
    )
    assert with_body.status_code == 400

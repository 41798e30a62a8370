import pytest

from gridtally.api.throttle import MAX_FAILURES, MAX_REMEMBERED, WINDOW_SECONDS, Throttle, ThrottledError
from tests.api.rig import token
from tests.centre import set_clock


def test_the_home_holds_no_token_in_clear_but_the_admins(embedded):
    secret = token(embedded, "user", "--login", "ann", "--days", 30)
    [row] = embedded.rows("token", "list")
    assert (row["name"], row["role"], row["login"], bool(row["expires"])) == ("ann", "user", "ann", True)
    assert not any(secret.encode() in path.read_bytes() for path in embedded.home.iterdir())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["user"], "names a login"),
        (["operator", "--login", "ann"], "names a login"),
        (["probe"], "names its site"),
        (["peer"], "either --project or --all-projects"),
        (["peer", "--project", "astro", "--all-projects"], "either --project or --all-projects"),
        (["user", "--login", "ann", "--all-projects"], "either --project or --all-projects"),
        (["peer", "--project", ""], "is not a name"),
        (["auditor", "--name", "two\nlines"], "is not a name"),
    ],
)
def test_a_token_names_what_its_role_needs(busy, options, cause):
    assert cause in busy.run("token", "create", "--role", *options, status=2).stderr


def test_guessing_stops_for_a_minute_and_those_at_work_go_on(embedded):
    def whoami(secret, status=0):
        return embedded.run("token", "whoami", env={"GRIDTALLY_TOKEN": secret}, status=status).output

    at_work, fresh, now = token(embedded, "auditor"), token(embedded, "auditor"), embedded.books.now()
    set_clock(lambda: now, embedded.books)
    embedded.serve()
    whoami(at_work)
    for number in range(MAX_FAILURES):
        assert "not known here" in whoami(f"wrong-{number}", 1)
    for secret in ("wrong", fresh, "admin-secret"):
        assert "too many wrong tokens from this address; try again in 60 s" in whoami(secret, 1)
    whoami(at_work)
    now += WINDOW_SECONDS
    whoami(fresh)


def test_addresses_are_counted_apart_and_not_for_ever():
    throttle = Throttle()
    throttle.passed("far", "digest")
    for _ in range(MAX_FAILURES):
        throttle.failed("near", 0)
    throttle.check("far", "other", 0)
    with pytest.raises(ThrottledError):
        throttle.check("near", "digest", 0)
    for number in range(MAX_REMEMBERED):
        throttle.failed(str(number), 0)
    throttle.check("near", "digest", 0)


@pytest.mark.parametrize("variable", ["GRIDTALLY_TOKEN", "GRIDTALLY_TOKEN_FILE"])
def test_a_token_that_a_home_does_not_ask_for_gets_a_warning(embedded, variable):
    secret = token(embedded, "user", "--login", "ann")
    env = {variable: secret if variable == "GRIDTALLY_TOKEN" else str(embedded.write(secret))}
    assert not embedded.run("token", "whoami").stderr
    assert "you are an operator" in embedded.run("token", "whoami", env=env).stderr

    remote = embedded.run(
        "token", "whoami", "--server", embedded.serve(), env={"GRIDTALLY_TOKEN": None} | env
    )
    assert ("ann" in remote.stdout, remote.stderr) == (True, "")

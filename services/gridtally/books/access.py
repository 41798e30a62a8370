"""What a caller may see. To a Scope an empty list means "everything", so nothing here ever returns one."""

from collections.abc import Iterable
from dataclasses import replace

from gridtally.books.books import Books, Call
from gridtally.core.policy import Policy
from gridtally.core.pricing import NO_PROJECT
from gridtally.core.scope import Scope
from gridtally_probe.errors import AccessError

STAFF = ("operator", "auditor")
PERSONS = ("leader", "user")
"""The roles that stand for a login."""
ROLES = (*STAFF, *PERSONS, "probe", "peer")


def projects_of(books: Books, policy: Policy, login: str) -> frozenset[str]:
    """By the registry; for a login that it does not list, by the login's jobs."""
    listed = policy.membership.projects.get(login)
    return listed or frozenset(str(key[0]) for key in books.store.totals(Scope(users=(login,)), ["project"]))


def projects_led(policy: Policy, login: str) -> frozenset[str]:
    own = policy.membership.projects.get(login, ())
    return frozenset(name for name in own if login in policy.registry.projects[name].leaders)


def visible_projects(call: Call) -> frozenset[str] | None:
    """Those whose reports the caller may read. None: all."""
    caller = call.caller
    if caller.role in STAFF:
        return None
    if caller.role == "peer":
        return caller.projects
    if caller.role not in PERSONS or not caller.login:
        return frozenset()
    policy = call.books.policy()
    default = policy.membership.default_project(caller.login, call.books.now())
    own = projects_of(call.books, policy, caller.login) | {default or NO_PROJECT}
    # A job, or a default, opens no project that lists its members and leaves this login out.
    members = policy.membership.members
    return frozenset(
        name for name in own - {NO_PROJECT} if name not in members or caller.login in members[name]
    )


def refusal(call: Call, project: str) -> AccessError:
    """The same whether or not the project exists."""
    return AccessError(f"{project} is not one of the projects that {call.caller.name} may see")


def narrow_projects(call: Call, asked: Iterable[str]) -> tuple[str, ...]:
    """Those asked for, else all that are visible. Empty only for a caller who may see everything."""
    asked, visible = tuple(asked), visible_projects(call)
    if visible is None:
        return asked
    if others := set(asked) - visible:
        raise refusal(call, min(others))
    if not visible:
        raise AccessError(f"{call.caller.name} belongs to no project")
    return asked or tuple(sorted(visible))


def narrow_totals(call: Call, scope: Scope) -> Scope:
    """For reports on projects, in which members see each other's totals."""
    return replace(scope, projects=narrow_projects(call, scope.projects))


def job_scopes(call: Call, scope: Scope) -> list[Scope]:
    """The caller's part of the jobs in `scope`: one scope, or for a leader two, which may overlap."""
    caller = call.caller
    if caller.role not in PERSONS or not caller.login:
        return [narrow_totals(call, scope)]
    if scope.projects:
        narrow_projects(call, scope.projects)
    led = projects_led(call.books.policy(), caller.login) if caller.role == "leader" else frozenset()
    led = led.intersection(scope.projects) if scope.projects else led
    others = set(scope.users) - {caller.login}
    if others and not led:
        raise AccessError(f"{caller.name} may see another's jobs only as the leader of their project")
    scopes = [replace(scope, projects=tuple(sorted(led)))] if led and (others or not scope.users) else []
    if (not scope.users or caller.login in scope.users) and not (scopes and led == set(scope.projects)):
        scopes.append(replace(scope, users=(caller.login,)))
    return scopes


def narrow_jobs(call: Call, scope: Scope) -> Scope:
    """As one scope. A leader who also asks for projects led by others gets only those that they lead."""
    return job_scopes(call, scope)[0]

"""What a caller may see. To a Scope an empty list means "everything", so nothing here ever returns one."""

from collections.abc import Iterable
from dataclasses import replace

from gridtally.ledger.books import Books
from gridtally.ledger.context import RequestContext
from gridtally.ledger.intake.associations import associated_projects
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.pricing.pricer import NO_PROJECT
from gridtally.ledger.scope import Scope
from gridtally_probe.errors import AccessError

STAFF = ("operator", "auditor")
PERSONS = ("leader", "user")
"""The roles that stand for a login."""
ROLES = (*STAFF, *PERSONS, "probe", "peer")


def projects_of(books: Books, policy: Policy, login: str) -> frozenset[str]:
    """Those that the login is a member of. A job makes nobody a member: it may name any account."""
    membership = policy.membership
    own = membership.projects.get(login, frozenset()) | associated_projects(books, policy, login)
    default = membership.default_project(login, books.now())
    if default and default not in membership.members:
        own |= {default}
    return own - {NO_PROJECT}


def projects_used(books: Books, login: str) -> frozenset[str]:
    return frozenset(str(key[0]) for key in books.store.totals(Scope(users=(login,)), ["project"]))


def projects_led(policy: Policy, login: str) -> frozenset[str]:
    own = policy.membership.projects.get(login, ())
    return frozenset(name for name in own if login in policy.registry.projects[name].leaders)


def visible_projects(context: RequestContext) -> frozenset[str] | None:
    """Those whose reports the caller may read. None: all."""
    caller = context.caller
    if caller.role in STAFF:
        return None
    if caller.role == "peer":
        return caller.projects
    if caller.role not in PERSONS or not caller.login:
        return frozenset()
    return projects_of(context.books, context.books.policy(), caller.login)


def project_refusal(context: RequestContext, project: str) -> AccessError:
    """The same whether or not the project exists."""
    return AccessError(f"{project} is not one of the projects that {context.caller.name} may see")


def narrow_projects(context: RequestContext, asked: Iterable[str]) -> tuple[str, ...]:
    """Those asked for, else all that are visible. Empty only for a caller who may see everything."""
    asked, visible = tuple(asked), visible_projects(context)
    if visible is None:
        return asked
    if others := set(asked) - visible:
        raise project_refusal(context, min(others))
    if not visible:
        raise AccessError(f"{context.caller.name} belongs to no project")
    return asked or tuple(sorted(visible))


def narrow_totals(context: RequestContext, scope: Scope) -> Scope:
    """For reports on projects, in which members see each other's totals."""
    return replace(scope, projects=narrow_projects(context, scope.projects))


def usage_scopes(context: RequestContext, scope: Scope) -> list[Scope]:
    """As `narrow_totals`, and a person's own usage where they are no member. The scopes do not overlap."""
    caller = context.caller
    if caller.role not in PERSONS or not caller.login:
        return [narrow_totals(context, scope)]
    as_member, as_stranger = _split_projects(context, scope.projects)
    scopes = [replace(scope, projects=as_member)] if as_member else []
    if as_stranger and (not scope.users or caller.login in scope.users):
        scopes.append(replace(scope, projects=as_stranger, users=(caller.login,)))
    return scopes or [narrow_totals(context, scope)]


def own_usage_warnings(context: RequestContext, scopes: Iterable[Scope]) -> list[str]:
    """So that nobody takes their own part for a project's total."""
    visible = visible_projects(context)
    if visible is None:
        return []
    partial = sorted({name for scope in scopes for name in scope.projects} - visible - {NO_PROJECT})
    cause = "neither the registry nor the scheduler lists you as a member"
    return [f"only your own usage of {', '.join(partial)} is counted: {cause}"] if partial else []


def _split_projects(context: RequestContext, asked: Iterable[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Of those asked for, or of all: the projects of a person, and the others in which they have usage."""
    wanted, visible = set(asked), visible_projects(context) or frozenset()
    if not wanted or wanted - visible:
        known = visible | projects_used(context.books, context.caller.login)
        if others := wanted - known:
            raise project_refusal(context, min(others))
        wanted = wanted or set(known)
    return tuple(sorted(wanted & visible)), tuple(sorted(wanted - visible))


def job_scopes(context: RequestContext, scope: Scope) -> list[Scope]:
    """The caller's part of the jobs in `scope`: one scope, or for a leader two, which may overlap."""
    caller = context.caller
    if caller.role not in PERSONS or not caller.login:
        return [narrow_totals(context, scope)]
    if scope.projects:
        _split_projects(context, scope.projects)
    led = projects_led(context.books.policy(), caller.login) if caller.role == "leader" else frozenset()
    led = led.intersection(scope.projects) if scope.projects else led
    others = set(scope.users) - {caller.login}
    if others and not led:
        raise AccessError(f"{caller.name} may see another's jobs only as the leader of their project")
    scopes = [replace(scope, projects=tuple(sorted(led)))] if led and (others or not scope.users) else []
    if (not scope.users or caller.login in scope.users) and not (scopes and led == set(scope.projects)):
        scopes.append(replace(scope, users=(caller.login,)))
    return scopes


def narrow_jobs(context: RequestContext, scope: Scope) -> Scope:
    """As one scope. A leader who also asks for projects led by others gets only those that they lead."""
    return job_scopes(context, scope)[0]

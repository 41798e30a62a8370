"""Narrows requests to what the caller may see. Beware that an empty list in a Scope means "everything"."""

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
"""A caller with one of these roles acts as a login."""
ROLES = (*STAFF, *PERSONS, "probe", "peer")


def projects_of(books: Books, policy: Policy, login: str) -> frozenset[str]:
    """Returns the projects that the login is a member of. Running a job in one does not make a member."""
    membership = policy.membership
    projects = membership.projects_at(login, books.now()) | associated_projects(books, policy, login)
    default = membership.default_project(login, books.now())
    if default and default not in membership.members:
        projects |= {default}
    return projects - {NO_PROJECT}


def projects_used(books: Books, login: str) -> frozenset[str]:
    return frozenset(str(key[0]) for key in books.store.totals(Scope(users=(login,)), ["project"]))


def projects_led(books: Books, login: str) -> frozenset[str]:
    membership, now = books.policy().membership, books.now()
    projects = membership.projects.get(login, ())
    return frozenset(name for name in projects if membership.roles_at(name, now).get(login) == "leader")


def visible_projects(context: RequestContext) -> frozenset[str] | None:
    """Returns the projects whose reports the caller may read, or None if they may read all."""
    caller = context.caller
    if caller.role in STAFF:
        return None
    if caller.role == "peer":
        return caller.projects
    if caller.role not in PERSONS or not caller.login:
        return frozenset()
    return projects_of(context.books, context.books.policy(), caller.login)


def project_refusal(context: RequestContext, project: str) -> AccessError:
    """Returns the same error whether or not the project exists, so that it gives nothing away."""
    return AccessError(f"{project} is not one of the projects that {context.caller.name} may see")


def narrow_projects(context: RequestContext, asked: Iterable[str]) -> tuple[str, ...]:
    """Returns the projects asked for, else all visible ones. It is empty only if the caller may see all."""
    asked, visible = tuple(asked), visible_projects(context)
    if visible is None:
        return asked
    if others := set(asked) - visible:
        raise project_refusal(context, min(others))
    if not visible:
        raise AccessError(f"{context.caller.name} belongs to no project")
    return asked or tuple(sorted(visible))


def narrow_totals(context: RequestContext, scope: Scope) -> Scope:
    """Narrows a report on projects, in which members may see each other's totals."""
    return replace(scope, projects=narrow_projects(context, scope.projects))


def usage_scopes(context: RequestContext, scope: Scope) -> list[Scope]:
    """Returns separate scopes for the caller's projects, and for their own usage in other projects."""
    caller = context.caller
    if caller.role not in PERSONS or not caller.login:
        return [narrow_totals(context, scope)]
    as_member, as_stranger = _split_projects(context, scope.projects)
    scopes = [replace(scope, projects=as_member)] if as_member else []
    if as_stranger and (not scope.users or caller.login in scope.users):
        scopes.append(replace(scope, projects=as_stranger, users=(caller.login,)))
    return scopes or [narrow_totals(context, scope)]


def own_usage_warnings(context: RequestContext, scopes: Iterable[Scope]) -> list[str]:
    """Names the projects in which only the caller's own usage counts, lest it pass for the total."""
    visible = visible_projects(context)
    if visible is None:
        return []
    partial = sorted({name for scope in scopes for name in scope.projects} - visible - {NO_PROJECT})
    cause = "neither the registry nor the scheduler lists you as a member"
    return [f"only your own usage of {', '.join(partial)} is counted: {cause}"] if partial else []


def _split_projects(context: RequestContext, asked: Iterable[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Splits the projects into those that the person belongs to, and others in which they have usage."""
    wanted, visible = set(asked), visible_projects(context) or frozenset()
    if not wanted or wanted - visible:
        known = visible | projects_used(context.books, context.caller.login)
        if others := wanted - known:
            raise project_refusal(context, min(others))
        wanted = wanted or set(known)
    return tuple(sorted(wanted & visible)), tuple(sorted(wanted - visible))


def job_scopes(context: RequestContext, scope: Scope) -> list[Scope]:
    """Returns the scope of the jobs that the caller may see. A leader may get two, which can overlap."""
    caller = context.caller
    if caller.role not in PERSONS or not caller.login:
        return [narrow_totals(context, scope)]
    if scope.projects:
        _split_projects(context, scope.projects)
    led = projects_led(context.books, caller.login) if caller.role == "leader" else frozenset()
    led = led.intersection(scope.projects) if scope.projects else led
    others = set(scope.users) - {caller.login}
    if others and not led:
        raise AccessError(f"{caller.name} may see another's jobs only as the leader of their project")
    scopes = [replace(scope, projects=tuple(sorted(led)))] if led and (others or not scope.users) else []
    if (not scope.users or caller.login in scope.users) and not (scopes and led == set(scope.projects)):
        scopes.append(replace(scope, users=(caller.login,)))
    return scopes


def narrow_jobs(context: RequestContext, scope: Scope) -> Scope:
    """Returns a single scope, so a leader who also asks for others' projects gets only their own."""
    return job_scopes(context, scope)[0]

"""Narrows requests to what the caller may see. Beware that an empty list in a Scope means "everything"."""

from collections.abc import Iterable
from dataclasses import asdict, replace

from gridtally.ledger.books import Books
from gridtally.ledger.context import RequestContext
from gridtally.ledger.intake.associations import associated_projects
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.pricing.pricer import NO_PROJECT
from gridtally.ledger.scope import Scope
from gridtally.ledger.site.administration import Administration, Span
from gridtally_probe.errors import AccessError

STAFF = ("operator", "auditor")
PERSONS = ("leader", "user")
"""A caller with one of these roles acts as a login."""
ROLES = (*STAFF, *PERSONS, "probe", "peer")


class OwnUsage(Scope):
    """This is the caller's own usage of projects of which they may know nothing else."""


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


def administration_of(context: RequestContext) -> Administration:
    """Returns the caller's groups and experiments. The result is false for whoever administers none."""
    login = context.caller.login if context.caller.role in PERSONS else ""
    return Administration.of(context.books.policy().affiliations, login)


def visible_projects(context: RequestContext) -> frozenset[str] | None:
    """Returns the projects whose accounts the caller may read, or None if they may read all.

    An administrator may read those that are in their group today. Usage and invoices go by date instead.
    """
    projects = own_projects(context)
    if projects is None or not (administration := administration_of(context)):
        return projects
    return projects | administration.projects_on(context.books.today(context.books.policy()))


def own_projects(context: RequestContext) -> frozenset[str] | None:
    """Returns the projects in which the caller may act, or None for all. Administering adds none."""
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
    """Returns what the caller may see of the scope, in parts that do not overlap and may have fewer days.

    The parts are their projects, what counts for the groups that they administer, and their own usage.
    """
    caller = context.caller
    if caller.role not in PERSONS or not caller.login:
        return [narrow_totals(context, scope)]
    if administration := administration_of(context):
        return _administrators_scopes(context, administration, scope)
    as_member, as_stranger = _split_projects(context, scope.projects)
    scopes = [replace(scope, projects=as_member)] if as_member else []
    if as_stranger and (not scope.users or caller.login in scope.users):
        scopes.append(OwnUsage(**asdict(replace(scope, projects=as_stranger, users=(caller.login,)))))
    return scopes or [narrow_totals(context, scope)]


def administered_projects(context: RequestContext, administration: Administration) -> dict[str, set[str]]:
    """Returns every project whose usage ever counted for the groups, with its users from those groups."""
    logins = tuple(sorted(administration.logins_ever()))
    projects: dict[str, set[str]] = {name: set() for name in administration.projects_ever()}
    for project, login in (
        context.books.store.totals(Scope(users=logins), ["project", "user"]) if logins else ()
    ):
        days = administration.affiliations.first_days(str(project), [str(login)])
        if any(administration.has(str(project), day, str(login)) for day in days):
            projects.setdefault(str(project), set()).add(str(login))
    return projects


def _administrators_scopes(
    context: RequestContext, administration: Administration, scope: Scope
) -> list[Scope]:
    login, as_member = context.caller.login, own_projects(context) or frozenset()
    administered, used = administered_projects(context, administration), projects_used(context.books, login)
    known = as_member | used | set(administered)
    if others := set(scope.projects) - known:
        raise project_refusal(context, min(others))
    parts: dict[tuple[type[Scope], Span, tuple[str, ...]], list[str]] = {}

    def add(kind: type[Scope], project: str, days: Span, logins: Iterable[str] | None) -> None:
        first, last = max(days[0], scope.first_day), min(days[1], scope.last_day)
        users = scope.users if logins is None else sorted({*logins}.intersection(scope.users or logins))
        if first <= last and (users or logins is None):
            parts.setdefault((kind, (first, last), tuple(users)), []).append(project)

    for project in sorted(set(scope.projects) or known):
        if project in as_member:
            add(Scope, project, (scope.first_day, scope.last_day), None)
            continue
        for days, logins in administration.shares_of(project, administered.get(project, ())):
            add(Scope, project, days, logins)
            if project in used and logins is not None and login not in logins:
                add(OwnUsage, project, days, [login])
    if not parts:
        raise AccessError(f"none of this usage counts for the groups that {context.caller.name} administers")
    return [
        kind(**asdict(replace(scope, projects=tuple(projects), users=users, first_day=first, last_day=last)))
        for (kind, (first, last), users), projects in parts.items()
    ]


def own_usage_warnings(context: RequestContext, scopes: Iterable[Scope]) -> list[str]:
    """Names the projects of which only a part counts, lest it pass for the total."""
    if context.caller.role not in PERSONS:
        return []
    scopes, warnings = list(scopes), []
    if own := {name for scope in scopes if isinstance(scope, OwnUsage) for name in scope.projects} - {
        NO_PROJECT
    }:
        cause = "neither the registry nor the scheduler lists you as a member"
        warnings.append(f"only your own usage of {', '.join(sorted(own))} is counted: {cause}")
    if administration := administration_of(context):
        names = {name for scope in scopes if not isinstance(scope, OwnUsage) for name in scope.projects}
        if partial := sorted(
            name
            for name in names - (own_projects(context) or set())
            if not all(administration.has(name, day) for day in administration.affiliations.first_days(name))
        ):
            warnings.append(f"of {', '.join(partial)}, only the usage that belongs to your groups is counted")
    return warnings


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

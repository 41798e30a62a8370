"""Sets up campaigns, takes their jobs' reports, and says how they stand."""

import re
from itertools import pairwise, takewhile

from gridtally.ledger.context import RequestContext
from gridtally.ledger.intake.validation import record_fault
from gridtally.ledger.joining.identity import is_rerun
from gridtally.ledger.journal.decisions import append_entry
from gridtally.ledger.journal.entries import Campaign
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.requests import check_project, limited_names, take_page
from gridtally.ledger.revising import follow
from gridtally.ledger.scope import Scope
from gridtally.ledger.site.site_file import SITE_NAME
from gridtally.ledger.visibility import PERSONS, narrow_jobs, narrow_projects, own_projects, projects_led
from gridtally.scheduling.elastic.rules.sizing import MAX_EVENTS, figure_text, parse_figure
from gridtally.scheduling.elastic.service.campaign_totals import change_share, measured_work, read_totals
from gridtally.values.days import day_date, day_text
from gridtally.values.models import suggestion
from gridtally_probe.errors import AccessError, InputError, NotFoundError
from gridtally_probe.reading import run_key
from gridtally_probe.wire import elastic_pb2 as wire

MAX_REPORT = 10**12
MAX_LISTED = 100
MAX_RUNS_PER_ID = 1000


def _campaigns(context: RequestContext, policy: Policy) -> dict[str, Campaign]:
    """Returns the latest terms of all campaigns, oldest first, under their projects' present names."""

    def present_name(project: str) -> str:
        return policy.membership.renamed(project, day_date(policy.today_for(context.books.now(), project)))

    return {
        terms.name: terms.model_copy(update={"project": present_name(terms.project)})
        for _, terms in policy.entries_of(Campaign)
    }


def visible_campaigns(context: RequestContext) -> dict[str, Campaign]:
    visible, campaigns = own_projects(context), _campaigns(context, context.books.policy())
    return {name: terms for name, terms in campaigns.items() if visible is None or terms.project in visible}


def find_campaign(context: RequestContext, name: str) -> Campaign:
    """Returns a campaign. One that the caller may not see gives the same error as one that is missing."""
    known = visible_campaigns(context)
    if name not in known:
        whose = f" in the projects of {context.caller.name}" if context.caller.role in PERSONS else ""
        raise NotFoundError(f"there is no campaign {name[:70]}{whose}{suggestion(name[:70], list(known))}")
    return known[name]


def set_campaign(context: RequestContext, request: wire.SetCampaignRequest) -> wire.SetCampaignResponse:
    name, terms = request.name, _requested_terms(request)
    creating = request.HasField("project")

    def plan(policy: Policy) -> Campaign | str:
        known = _campaigns(context, policy).get(name) if creating else find_campaign(context, name)
        project = known.project if known and not creating else request.project
        if context.caller.role != "operator" and project not in projects_led(
            context.books, context.caller.login
        ):
            raise AccessError(f"only an operator or a leader of {project[:100]} may set its campaigns")
        if known and not creating:
            wanted = known.model_copy(update=terms)
        else:
            check_project(context, policy, project)
            wanted = Campaign.model_validate({"name": name, "project": project, **terms})
        if known and creating and wanted != known.model_copy(update={"closed": False}):
            raise InputError(f"there is another campaign {name}: use `campaign change`, or a new name")
        if known and (creating or wanted == known):
            return f"campaign {name} already has these terms" + (", and is closed" if known.closed else "")
        return wanted

    if creating:
        campaign_name(name)
    if creating and not {"target_events", "work_per_event"} <= terms.keys():
        raise InputError("a new campaign needs a number of events, and a guess of the work per event")
    outcome = append_entry(context, request.decision, plan)
    # A campaign changes no price, so any repricing on the way belongs to another entry and is left out.
    return wire.SetCampaignResponse(
        outcome={"journal_number": outcome.journal_number, "summary": outcome.summary}
    )


def campaign_name(name: str) -> str:
    if not re.fullmatch(SITE_NAME, name):
        raise InputError(f"{name[:70]!r} is not 1 to 64 letters, digits, dots, dashes or underscores")
    return name


def _requested_terms(request: wire.SetCampaignRequest) -> dict[str, object]:
    fields = ("target_events", "work_per_event", "cap", "closed")
    terms = {field.name: value for field, value in request.ListFields() if field.name in fields}
    if "work_per_event" in terms:
        terms["work_per_event"] = parse_figure(request.work_per_event, "the work per event")
    if not 0 < terms.get("target_events", 1) <= MAX_EVENTS or request.cap > MAX_EVENTS:
        raise InputError(f"the target and the cap are from 1 to {MAX_EVENTS:,} events")
    return terms


def checked_job(context: RequestContext, requested: wire.ElasticJob) -> wire.ElasticJob:
    """Validates a job and fills in its site. A person's job is put under that person's own login."""
    job, policy = wire.ElasticJob(), context.books.policy()
    job.CopyFrom(requested)
    record, sites = job.record, list(policy.sites or policy.zones) or ["local"]
    if not record.site and len(sites) > 1:
        raise InputError(f"give --site: one of {', '.join(sites)}")
    record.site = record.site or sites[0]
    if policy.zones and record.site not in policy.zones:
        raise NotFoundError(f"there is no site {record.site[:70]}; there are {', '.join(policy.zones)}")
    if not record.local_id:
        record.local_id = record.job_id = "slot"
    if problem := record_fault(record):
        raise InputError(f"the job is not valid: {problem}")
    record.local_id = requested.record.local_id
    if context.caller.role in PERSONS:
        record.user = context.caller.login
        for run in follow(context.books.store, [run_key(record)]).values():
            # A project's jobs may run under a shared account, with a member's token.
            if run.record.user != record.user and run.price.project not in (own_projects(context) or ()):
                raise AccessError(f"job {record.job_id} is not one of {context.caller.name}'s projects")
    return job


def _accounted_job(
    context: RequestContext, campaign: Campaign, requested: wire.ElasticJob
) -> wire.ElasticJob:
    """Returns the latest stored job that has the requested id."""
    record = requested.record
    scope = Scope(
        sites=(record.site,) if record.site else (),
        clusters=(record.cluster,) if record.cluster else (),
        projects=(campaign.project,),
        job_ids=(record.job_id,),
    )
    runs = [run.record for run in context.books.store.find_runs(narrow_jobs(context, scope), MAX_RUNS_PER_ID)]
    if not runs:
        raise NotFoundError(f"there is no job {record.job_id[:100]} of {campaign.project} that you may see")
    if len(places := sorted({f"{run.site}/{run.cluster}" for run in runs})) > 1:
        raise InputError(f"there is a job {record.job_id} on {', '.join(places)}: give --site or --cluster")
    requeues = list(takewhile(lambda pair: is_rerun(pair[1], pair[0]), pairwise(runs)))
    return wire.ElasticJob(record=runs[0], restarts=len(requeues) + len(runs[0].attempts) - 1)


def report_events(context: RequestContext, request: wire.ReportEventsRequest) -> wire.ReportEventsResponse:
    """Counts a job's events. A closed campaign takes reports too, since its last jobs' events exist."""
    campaign = find_campaign(context, request.campaign)
    if request.events > MAX_REPORT:
        raise InputError(f"a job may report at most {MAX_REPORT:,} events")
    inside = bool(request.job.record.local_id)
    job = checked_job(context, request.job) if inside else _accounted_job(context, campaign, request.job)
    old, new, totals = change_share(
        context.books,
        campaign,
        job,
        # A report from outside the job speaks for all of it, however many restarts are stored.
        lambda _, share, start: share.reporting(
            request.events, start if inside else max(share.starts), correct=request.correct
        ),
    )
    return wire.ReportEventsResponse(
        job_id=job.record.job_id,
        events=new.events,
        added_events=new.events - old.events,
        produced_events=totals.produced_events,
        target_events=campaign.target_events,
    )


def list_campaigns(context: RequestContext, request: wire.ListCampaignsRequest) -> wire.ListCampaignsResponse:
    if request.name:
        return wire.ListCampaignsResponse(
            campaigns=[_status(context, find_campaign(context, request.name), request)]
        )
    if request.queued_jobs:
        raise InputError("--queued needs the name of a campaign")
    projects = narrow_projects(context, limited_names(request.projects)) if request.projects else ()
    visible = visible_campaigns(context).values()
    chosen = [campaign for campaign in reversed(visible) if not projects or campaign.project in projects]
    listed, token = take_page(sorted(chosen, key=lambda campaign: campaign.closed), request, MAX_LISTED)
    return wire.ListCampaignsResponse(
        campaigns=[_status(context, campaign, request) for campaign in listed], next_page_token=token
    )


def _status(
    context: RequestContext, campaign: Campaign, request: wire.ListCampaignsRequest
) -> wire.CampaignStatus:
    totals, now = read_totals(context.books, campaign), context.books.now()
    work, basis = measured_work(context.books, campaign, totals)
    remaining = max(campaign.target_events - totals.produced_events, 0)
    jobs, events = totals.under_way(now)
    return wire.CampaignStatus(
        name=campaign.name,
        project=campaign.project,
        state="closed" if campaign.closed else "open" if remaining else "complete",
        target_events=campaign.target_events,
        produced_events=totals.produced_events,
        remaining_events=remaining,
        jobs_reported=totals.jobs_reported,
        jobs_under_way=jobs,
        events_under_way=events,
        events_per_job=totals.events_per_job(campaign, now),
        jobs_to_submit=totals.jobs_to_submit(campaign, now, request.queued_jobs),
        work_per_event=figure_text(work),
        work_basis=basis,
        cap=campaign.cap,
        events_by_date={day_text(day): produced for day, produced in totals.days.items() if request.name},
    )

"""Sizes an elastic job from its hosts' scores, its campaign and its project's balance."""

from fractions import Fraction

from gridtally.bank.restrictions.service import caps_of
from gridtally.exchange.federation.service import read_allocations, remembered_allocations
from gridtally.ledger.balances.rules import Allocation
from gridtally.ledger.context import RequestContext
from gridtally.ledger.journal.entries import Campaign
from gridtally.ledger.pricing.billed_resources import UnpricedError
from gridtally.ledger.pricing.intervals import true_account
from gridtally.ledger.pricing.pricer import NO_PROJECT
from gridtally.ledger.requests import check_project
from gridtally.ledger.restrictions import member_caps, suspensions
from gridtally.ledger.scope import Scope
from gridtally.ledger.visibility import own_projects, project_refusal
from gridtally.scheduling.elastic.rules.campaigns import CampaignTotals, JobShare, JobStart
from gridtally.scheduling.elastic.rules.sizing import (
    MARGIN,
    MAX_EVENTS,
    MAX_SECONDS,
    Sizing,
    figure_text,
    parse_figure,
)
from gridtally.scheduling.elastic.rules.slots import affordable_seconds, power_of, terms_of
from gridtally.scheduling.elastic.service.campaign_totals import change_share, measured_work, read_totals
from gridtally.scheduling.elastic.service.campaigns import checked_job, find_campaign
from gridtally.values.days import day_of
from gridtally_probe.errors import InputError
from gridtally_probe.wire import elastic_pb2 as wire
from gridtally_probe.wire.usage_pb2 import SCHEDULER_SLURM, Attempt, Resources, UsageRecord

GIVEN = "given"


def needs_books(request: wire.SizeJobRequest) -> bool:
    has_figures = request.power and request.work_per_event
    return bool(not has_figures or request.project or request.campaign or request.HasField("job"))


def size_as_given(request: wire.SizeJobRequest) -> wire.SizeJobResponse:
    """Sizes a job from the figures in the request alone."""
    answer = wire.SizeJobResponse(power_basis=GIVEN, work_basis=GIVEN)
    sizing = Sizing(_power(request), _work(request), _margin(request))
    return _complete_answer(answer, request, sizing, _requested_bounds(request, sizing))


def size_job(context: RequestContext, request: wire.SizeJobRequest) -> wire.SizeJobResponse:
    if not needs_books(request):
        return size_as_given(request)
    books, answer = context.books, wire.SizeJobResponse(power_basis=GIVEN, work_basis=GIVEN)
    campaign = find_campaign(context, request.campaign) if request.campaign else None
    job = checked_job(
        context, request.job if request.HasField("job") else wire.ElasticJob(record=slot_record(books.now()))
    )
    if campaign and not request.work_per_event:
        work, answer.work_basis = measured_work(books, campaign, read_totals(books, campaign))
    else:
        work = _work(request)
    answer.project = _project(context, request, job.record, campaign)
    job.record.account = job.record.account or answer.project
    if request.power:
        power = _power(request)
    else:
        power, answer.power_basis = _registered_power(context, job.record)
    sizing = Sizing(power, work, _margin(request))
    bounds = _requested_bounds(request, sizing) | sizing.bounds(
        hours=_affordable_seconds(context, request, job.record, answer)
    )
    if campaign:
        if campaign.cap:
            bounds["cap"] = min(bounds.get("cap", campaign.cap), campaign.cap)
        bounds["campaign"] = _claim_events(
            context, request, campaign, job, sizing, min(bounds.values(), default=None)
        )
    return _complete_answer(answer, request, sizing, bounds)


def slot_record(now: int, cpus: int = 1) -> UsageRecord:
    """Returns a record that stands in for the job when the command runs outside one."""
    attempt = Attempt(start_time=now, end_time=now, allocated=Resources(cpus=cpus, nodes=1))
    return UsageRecord(cluster="any", submit_time=now, scheduler=SCHEDULER_SLURM, attempts=[attempt])


def _power(request: wire.SizeJobRequest) -> Fraction:
    return Fraction(parse_figure(request.power, "the power"))


def _work(request: wire.SizeJobRequest) -> Fraction:
    if not request.work_per_event:
        raise InputError("give --work-per-event or --campaign")
    return Fraction(parse_figure(request.work_per_event, "the work per event"))


def _margin(request: wire.SizeJobRequest) -> Fraction:
    return Fraction(parse_figure(request.margin, "the margin", 1)) if request.margin else MARGIN


def _seconds(request: wire.SizeJobRequest) -> int | None:
    return request.seconds if request.HasField("seconds") else None


def _requested_bounds(request: wire.SizeJobRequest, sizing: Sizing) -> dict[str, int]:
    if max(request.seconds, request.grace_seconds) > MAX_SECONDS or request.cap > MAX_EVENTS:
        raise InputError(f"the limits are {MAX_SECONDS:,} seconds and {MAX_EVENTS:,} events")
    grace = request.grace_seconds if request.HasField("grace_seconds") else None
    cap = {"cap": request.cap} if request.HasField("cap") else {}
    return sizing.bounds(time=_seconds(request), grace=grace) | cap


def _project(
    context: RequestContext, request: wire.SizeJobRequest, record: UsageRecord, campaign: Campaign | None
) -> str:
    """Returns the project whose hours bound the job, or an empty text if it has none."""
    pricer = context.books.pricer()
    account = request.project or true_account(record)
    if campaign and not account and not record.local_id:
        return campaign.project
    project = pricer.project(record, account, day_of(context.books.now(), pricer.policy.zone(record.site)))
    if project == NO_PROJECT:
        return campaign.project if campaign else ""
    if (own := own_projects(context)) is not None and project not in own:
        raise project_refusal(context, project)
    if request.project:
        check_project(context, pricer.policy, project)
    return project


def _registered_power(context: RequestContext, record: UsageRecord) -> tuple[Fraction, str]:
    try:
        return power_of(context.books.pricer(), record)
    except UnpricedError as error:
        cause = error if record.attempts[-1].hosts else "outside a job, no host is known without --host"
        raise InputError(f"the power is unknown: {cause}; or give --power") from None


def _affordable_seconds(
    context: RequestContext, request: wire.SizeJobRequest, record: UsageRecord, answer: wire.SizeJobResponse
) -> int | None:
    pricer, project = context.books.pricer(), answer.project
    policy = pricer.policy
    today = day_of(context.books.now(), policy.zone(record.site))
    if project in suspensions(policy, today):
        answer.warnings.append(f"{project} is suspended")
        return 0
    allocations, missing = read_allocations(context, [project] if project else [], today=today)
    if missing:
        answer.warnings.append(
            f"the hours of {', '.join(missing)} are those last heard, as it gave no answer"
        )
        allocations += remembered_allocations(context.books, policy, [project], Allocation.days_needed)[0]
    if not any(allocation.grants for allocation in allocations):
        if policy.allocations:
            answer.warnings.append(f"no hours bound the job: {project or 'it'} has never had a grant")
        return None
    try:
        terms = terms_of(pricer, record)
    except UnpricedError as error:
        if not request.project:
            answer.warnings.append(f"no hours bound the job, as it has no price: {error}")
            return None
        hint = "" if record.local_id else "; describe it with --partition, --qos, --cluster or --host"
        raise InputError(f"the hours left cannot bound a job without a price: {error}{hint}") from None
    available: dict[str, int] = {}
    for allocation in allocations:
        millis = min(allocation.balance(site=site).available_millis for site in (record.site, None))
        available[allocation.category] = min(millis, available.get(allocation.category, millis))
    # The job may spend what it holds itself.
    scope = Scope(sites=(record.site,), projects=(project,), job_ids=(record.job_id,))
    for run in context.books.store.find_runs(scope, 1) if record.local_id else ():
        for part in run.price.slices:
            available[part.category] = available.get(part.category, 0) + part.held_millis
    for category, caps in (
        caps_of(context, project, today).items() if project in member_caps(policy, today) else ()
    ):
        for cap in caps:
            if cap.login == record.user:
                available[category] = min(available.get(category, 0), cap.cap_millis - cap.used_millis)
    return affordable_seconds(terms, available)


def _claim_events(
    context: RequestContext,
    request: wire.SizeJobRequest,
    campaign: Campaign,
    job: wire.ElasticJob,
    sizing: Sizing,
    limit: int | None,
) -> int:
    """Returns the events that the campaign has left for this job, and claims as many of them as fit."""
    now, wanted = context.books.now(), 0
    if not job.record.local_id:
        return read_totals(context.books, campaign).wanted(campaign, now)

    def claim(totals: CampaignTotals, share: JobShare, _: JobStart) -> JobShare:
        nonlocal wanted
        wanted = totals.wanted(campaign, now, share)
        events = wanted if limit is None else min(wanted, limit)
        if request.dry_run or context.caller.role == "auditor" or not (events or share.claim_expiry):
            return share
        return share.claiming(
            events, figure_text(sizing.power), now, _seconds(request), sizing.seconds_for(events)
        )

    change_share(context.books, campaign, job, claim)
    return wanted


def _complete_answer(
    answer: wire.SizeJobResponse, request: wire.SizeJobRequest, sizing: Sizing, bounds: dict[str, int]
) -> wire.SizeJobResponse:
    if not bounds:
        raise InputError("the job has no time limit, and nothing else bounds it: give --seconds or --cap")
    answer.bounds.update(bounds)
    answer.bound = min(bounds, key=bounds.__getitem__)  # Among equal bounds, the first is named.
    answer.events = bounds[answer.bound]
    answer.expected_seconds = sizing.seconds_for(answer.events)
    answer.power, answer.work_per_event, answer.margin = map(figure_text, sizing)
    if request.HasField("seconds"):
        answer.seconds = request.seconds
    return answer

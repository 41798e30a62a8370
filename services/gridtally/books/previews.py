"""What a site file or a registry would do to held runs, before it is booked."""

from pydantic import ValidationError

from gridtally.books.books import Call
from gridtally.books.effects import Effects
from gridtally.books.requests import position_from, position_token
from gridtally.books.store import position_of
from gridtally.core.entries import Entry
from gridtally.core.outdating import outdated
from gridtally.core.pricing import Pricer
from gridtally.core.scope import Scope
from gridtally_probe.errors import InputError
from gridtally_probe.wire.admin_pb2 import PreviewChangeRequest, PreviewChangeResponse

PAGE = 10_000


def preview_change(call: Call, request: PreviewChangeRequest) -> PreviewChangeResponse:
    try:
        entry = Entry.model_validate_json(request.draft)
    except ValidationError:
        entry = None
    if entry is None or entry.change.kind not in ("site", "registry"):
        raise InputError("the draft is not one that a dry run gave")
    policy = call.books.policy()
    scopes, _ = outdated(policy, entry)
    response, effects, pricer = PreviewChangeResponse(), Effects(), Pricer(policy.after([entry]))
    if not scopes:
        return response
    # Scopes may overlap, and no run may count twice.
    scope = scopes[0] if len(scopes) == 1 else Scope()
    runs = call.books.store.find_runs(scope, PAGE, position_from(request.page_token))
    for run in runs:
        price = pricer.price(run)
        effects.add_price(run.price, price)
        response.runs_set_aside += bool(price.set_aside)
    response.runs_checked = len(runs)
    response.effects.extend(effects.listed())
    if len(runs) == PAGE:
        response.next_page_token = position_token(position_of(runs[-1]))
    return response

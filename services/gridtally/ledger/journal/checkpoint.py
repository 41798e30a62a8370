"""A checkpoint stores the effect of superseded site files and registries, so that nobody reads them again."""

from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel

from gridtally.ledger.journal.entries import Entry
from gridtally.ledger.journal.policy import BookedGrant, Policy
from gridtally.ledger.site.affiliations import Affiliations, Replaced
from gridtally.ledger.site.member_edits import Edits, MemberEdits
from gridtally.ledger.site.membership import Membership
from gridtally.ledger.site.registry import combine


class Checkpoint(BaseModel, frozen=True, defer_build=True):
    format_version: Literal[1] = 1
    number: int
    erasures: int
    superseded: list[Entry]
    sources: list[str]
    """The site files and other sources of the registry are listed in the order of their first entries."""
    zones: dict[str, str]
    past_categories: dict[str, None]
    grants: list[BookedGrant]
    departed: list[tuple[str, str, int]]
    defaults: dict[str, tuple[tuple[int, str | None], ...]]
    affiliations: Replaced
    member_edits: Edits

    @classmethod
    def of(cls, policy: Policy) -> "Checkpoint":
        return cls(
            number=policy.number,
            erasures=len(policy.erasures),
            superseded=[entry for entry in policy.entries if entry.change.kind == "superseded"],
            sources=list(policy.registries),
            zones=policy.zones,
            past_categories=policy.past_categories,
            grants=list(policy.grants.values()),
            departed=[(*key, time) for key, time in policy.membership.departed.items()],
            defaults=dict(policy.membership.defaults),
            affiliations=policy.affiliations.replaced,
            member_edits=policy.member_edits.edits,
        )

    def resume(self, others: Sequence[Entry]) -> Policy:
        """Returns the policy at the checkpoint, given the entries up to it that are not superseded."""
        policy = Policy()
        for entry in sorted([*self.superseded, *others], key=lambda entry: entry.number):
            policy.note(entry)
        policy.registries = {source: policy.registries[source] for source in self.sources}
        policy.sites = {
            name: policy.sites[name] for source in self.sources if (name := source.partition("site:")[2])
        }
        policy.zones, policy.past_categories = dict(self.zones), dict(self.past_categories)
        policy.grants = {grant.terms.id: grant for grant in self.grants}
        policy.member_edits = MemberEdits(combine(policy.registries.values()), self.member_edits)
        policy.registry = policy.member_edits.registry()
        departed = {(project, login): time for project, login, time in self.departed}
        membership = Membership(departed=departed, defaults=self.defaults)
        policy.membership = membership.with_registry(policy.registry, policy.zone().key)
        policy.affiliations = Affiliations(policy.member_edits.sources, self.affiliations)
        return policy

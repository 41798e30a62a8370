"""Enforcement on a real pool."""

import pytest

from tests.centre import site
from tests.scheduling.condor_pool import running_pool
from tests.scheduling.scenes import configure, grant, top_up, use
from tests.servers import wait_for

pytestmark = [pytest.mark.servers, pytest.mark.scheduler]


def test_of_fifty_jobs_ten_fit_and_the_rest_start_after_a_top_up(embedded):
    rules = [
        {"name": "gpu", "match": {"gpu_type": "*"}, "charge": {"GPU": {"gpus": 1}}},
        {"name": "cpu", "charge": {"CPU": {"cpus": 1}}},
    ]
    grants = [grant("bes", "CPU", 10), grant("bes", "GPU", 1)]
    embedded.apply(site(categories={"CPU": {}, "GPU": {}}, rules=rules, grants=grants))
    with running_pool() as pool:
        configure(embedded, htcondor=pool.settings)
        embedded.run("enforce", "--apply")
        pool.await_negotiation(1)
        jobs = pool.submit("bes", 50, concurrency_limits="licence")
        wait_for(lambda: pool.running(jobs) >= 10, 30)
        pool.await_negotiation()
        # The negotiator misses a claim that its node has not yet advertised.
        started = pool.running(jobs)
        print(f"{started} of 50 jobs started on hours for 10")
        assert started in (10, 11)
        assert any("gridtally._bes_cpu" in why for why in pool.values(jobs, "LastRejMatchReason"))
        assert pool.values(jobs, "ConcurrencyLimits")[0].startswith("licence,")

        # Once the books know of these, a claim that falls free is not used for another.
        embedded.run("import", embedded.write(pool.run("condor_q", "-long")), "--cluster", "ap01")
        [cpu] = embedded.rows("balance", "--category", "CPU")
        assert cpu["available_hours"] == pytest.approx(10 - started, abs=0.01)
        embedded.run("enforce", "--apply")
        pool.await_negotiation(1)
        first = pool.run("condor_q", jobs, "-run", "-af", "ProcId").split()[0]
        pool.run("condor_rm", f"{jobs}.{first}")
        late = pool.submit("bes")
        assert "This job will wait" in pool.said
        with_gpus = pool.submit("bes", 2, request_gpus=1)
        assert "This job will wait" not in pool.said
        wait_for(lambda: pool.running(with_gpus), 30)
        pool.await_negotiation()
        assert (pool.running(jobs), pool.running(late), pool.running(with_gpus)) == (started - 1, 0, 1)

        top_up(embedded, "bes", "CPU", 42)
        embedded.run("enforce", "--apply")
        wait_for(lambda: pool.running(jobs) == 49, 60, what="the other jobs")

        embedded.run("suspend", "bes", "--reason", "unpaid")
        embedded.run("submit-checks", "--apply")
        pool.await_negotiation(1)
        with pytest.raises(RuntimeError, match=r"bes is suspended\."):
            pool.submit("bes")


def test_a_lowered_group_gets_no_more_than_before_and_a_subgroup_is_limited(embedded):
    grants = [grant("capped", "CPU", 100), grant("hep.cms", "CPU", 100)]
    embedded.apply(site(ceiling=1000, grants=grants))
    use(embedded, 1, "capped", 101)
    with running_pool("GROUP_NAMES = capped", "GROUP_QUOTA_capped = 2") as pool:
        configure(embedded, htcondor=pool.settings)
        queued = pool.submit("hep.cms", hold=True)
        embedded.run("suspend", "hep.cms", "--reason", "unpaid")
        embedded.run("enforce", "--apply")
        pool.await_negotiation(1)
        pool.run("condor_release", queued)
        lowered, sibling = pool.submit("capped", 4), pool.submit("hep.atlas")
        wait_for(lambda: pool.running(lowered) and pool.running(sibling), 30)
        pool.await_negotiation()
        assert (pool.running(lowered), pool.running(queued)) == (2, 0)
        assert "ignoring group name" not in (pool.folder / "log/NegotiatorLog").read_text()
        embedded.run("resume", "hep.cms", "--reason", "paid")
        embedded.run("enforce", "--apply")
        wait_for(lambda: pool.running(queued), 30)

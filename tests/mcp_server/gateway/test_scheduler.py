"""Sharing the built-in tools' workers."""

import asyncio
import sqlite3
import threading
from contextlib import closing
from dataclasses import replace

import pytest

from mcp_server.gateway.builtin import WORKERS
from mcp_server.gateway.scheduler import FairScheduler
from tests.support.stores import episodes
from tests.support.web import eventually
from tiers import Viewer


@pytest.mark.anyio
async def test_a_busy_owner_leaves_workers_to_the_others():
    scheduler, release = FairScheduler(3, 2, "test"), threading.Event()
    busy = [asyncio.create_task(scheduler.start("busy", release.wait)) for _ in range(16)]
    try:
        await asyncio.sleep(0)
        assert await asyncio.wait_for(await scheduler.start("other", lambda: "ran"), 30) == "ran"
        assert sum(task.done() for task in busy) == 2
    finally:
        release.set()
    assert await asyncio.gather(*await asyncio.gather(*busy)) == [True] * 16


@pytest.mark.anyio
async def test_owners_take_turns_and_a_cancelled_job_never_runs():
    scheduler, order = FairScheduler(1, 1, "test"), []

    async def run(job):
        await (await scheduler.start(job[0], lambda: order.append(job)))

    jobs = {job: asyncio.create_task(run(job)) for job in ("a1", "a2", "a3", "b1", "b2", "b3", "c1")}
    await asyncio.sleep(0)
    jobs["b2"].cancel()
    await asyncio.wait_for(asyncio.wait(jobs.values()), 30)
    assert order == ["a1", "b1", "c1", "a2", "b3", "a3"]


def test_reads_pass_blocked_writes_and_the_audit_says_which_cancelled_writes_committed(start):
    ariel, records = start(expose="all"), []
    ariel("memory_episode_save", summary="First")
    gateway = ariel.gateway

    def save(owner):
        caller = replace(ariel.caller, viewer=Viewer(owner))
        return ariel.portal.start_task_soon(gateway.call, "memory_episode_save", {"summary": "Late"}, caller)

    owners = [f"owner {number}" for number in range(WORKERS + 2)]
    with closing(sqlite3.connect(ariel.data_dir / "ariel.db")) as other_process:
        other_process.execute("BEGIN IMMEDIATE")
        writes = [save(owner) for owner in owners]
        eventually(lambda: gateway.busy == len(owners))
        assert episodes(ariel) == ["First"]
        gateway.on_call.append(records.append)
        for write in writes:
            write.cancel()
        eventually(lambda: len(records) == 2)  # those that had no worker yet
    eventually(lambda: len(records) == len(owners))
    outcomes = {record.owner: record.outcome for record in records}
    assert sorted(outcomes.values()) == ["cancelled"] * 2 + ["ok"] * WORKERS
    for owner, outcome in outcomes.items():
        assert ("Late" in str(ariel("memory_episode_list", user_id=owner))) == (outcome == "ok")

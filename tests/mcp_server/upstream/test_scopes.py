"""Sessions join, read, write, cancel, leave and reload at random, and a model says what each must see."""

import asyncio
import random
import re
from dataclasses import dataclass, field

import pytest

from mcp_server.assembly import Resources
from mcp_server.gateway.caller import Caller, Session
from slots.common.atomic_write import write_atomically
from tests.support.upstreams import call, is_running, tool, until
from tiers import Viewer

pytestmark = pytest.mark.anyio
SHARES = ("auto", "session", "owner", "all")
STEPS = {"join": 3, "read": 5, "write": 6, "cancel": 2, "leave": 2, "reload": 1}


@dataclass(eq=False)
class Member:
    gateway: object
    caller: Caller

    def scope(self, share):
        """The manual's table. The gateway on HTTP has a folder of its own, and so other launches."""
        remote, owner = self.caller.remote, self.caller.viewer.owner
        is_own = {"auto": not remote, "session": not remote or self.caller.session is not None}.get(share)
        return share, remote, None if share == "all" else owner, self if is_own else None


@dataclass
class State:
    pid: int
    days: list = field(default_factory=lambda: ["today"])


class World:
    def __init__(self, front, fixtures, seed):
        self.front, self.fixtures, self.random = front, fixtures, random.Random(seed)
        self.servers = {share: fixtures.server(tools=[tool("keep"), tool("hang")]) for share in SHARES}
        self.keys = {share: {} for share in SHARES}
        self.members, self.states, self.following, self.pids, self.count = [], {}, {}, set(), 0
        self.save()

    def save(self):
        entries = {f"by_{share}": it.entry | {"share": share} | self.keys[share] for share, it in self.servers.items()}
        entries["by_auto"].pop("share")
        write_atomically(self.fixtures.folder / "ariel.toml", self.fixtures.toml(entries).encode())

    async def gateway(self, **options):
        gateway = await self.front(None, **options)
        self.following[gateway] = asyncio.create_task(gateway.follow_config())
        return gateway

    async def join(self):
        owner, way = self.random.choice(["ada", "bob"]), self.random.choice(["stdio", "stdio", "session", "stateless"])
        if way == "stdio":
            gateway = await self.gateway(user_id=owner, env={"CLAUDE_CODE_SESSION_ID": str(self.count)})
            self.members.append(Member(gateway, gateway.local_caller))
        else:
            session = Session(None) if way == "session" else None
            self.members.append(Member(self.http, Caller(Viewer(owner), remote=True, session=session)))

    async def read(self, **day):
        member, share = self.random.choice(self.members), self.random.choice(SHARES)
        seen = await call(member.gateway, f"by_{share}_keep", member.caller, **day)
        if member.scope(share) not in self.states:
            assert seen["pid"] not in self.pids
            self.states[member.scope(share)] = State(seen["pid"])
            self.pids.add(seen["pid"])
        state = self.states[member.scope(share)]
        state.days += day.values()
        assert (seen["pid"], seen["days"]) == (state.pid, state.days)
        await self.check_lists(self.random.choice(self.members))
        return member, share

    async def write(self):
        await self.read(day=f"day-{self.count}")

    async def check_lists(self, member):
        lists = [await member.gateway.list_tools(member.caller)]
        lists.append(await member.gateway.passthrough.listing("resources", member.caller))
        own = {day for share in SHARES for day in getattr(self.states.get(member.scope(share)), "days", ())}
        assert set(re.findall(r"day-\d+", str(lists))) <= own

    async def cancel(self):
        member, share = await self.read()
        before = len(self.servers[share].calls("hang"))
        hanging = asyncio.create_task(call(member.gateway, f"by_{share}_hang", member.caller))
        await until(lambda: len(self.servers[share].calls("hang")) > before)
        hanging.cancel()
        await asyncio.wait([hanging])

    async def leave(self):
        member = self.members.pop(self.random.randrange(len(self.members)))
        if member.caller.session:
            self.http.passthrough.end_session(member.caller.session)
        elif not member.caller.remote:
            await self.stop(member.gateway)
        held = {other.scope(share) for other in self.members for share in SHARES}
        await self.expect_ends(scope for scope in self.states if scope not in held and (scope[3] or not scope[1]))

    async def reload(self):
        share, key = self.random.choice(SHARES), self.random.choice(["timeout", "env"])
        self.keys[share][key] = 1000 + self.count if key == "timeout" else {"N": str(self.count)}
        before = {gateway: gateway.config for gateway in self.following}
        self.save()
        await until(lambda: all(gateway.config is not config for gateway, config in before.items()))
        await self.expect_ends(scope for scope in self.states if key == "env" and scope[0] == share)

    async def stop(self, gateway):
        self.following.pop(gateway).cancel()
        await gateway.stack.aclose()

    async def expect_ends(self, scopes):
        pids = [self.states.pop(scope).pid for scope in list(scopes)]
        await until(lambda: not any(map(is_running, pids)))
        assert all(is_running(state.pid) for state in self.states.values())


@pytest.fixture
async def shared():
    """Nothing lingers, so the model knows when each instance must end."""
    yield (shared := Resources())
    await shared.close()


@pytest.mark.parametrize("seed", range(3))
async def test_every_call_reaches_its_own_scopes_instance(front, fixtures, tmp_path, seed):
    world = World(front, fixtures, seed)
    (tmp_path / "team").mkdir()
    world.http = await world.gateway(cwd=tmp_path / "team", transport="http")
    for world.count in range(60):
        [step] = world.random.choices(list(STEPS), STEPS.values()) if len(world.members) > 2 else ["join"]
        await getattr(world, step)()
    for gateway in list(world.following):
        await world.stop(gateway)
    started = [start["pid"] for server in world.servers.values() for start in server.events("start")]
    assert len(world.pids) > 8
    await until(lambda: not any(map(is_running, started)))

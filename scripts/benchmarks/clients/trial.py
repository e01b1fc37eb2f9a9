"""One scenario with one client in one mode, in a home of its own, and what it found."""

import json
from collections import Counter
from dataclasses import dataclass

from benchmarks.clients.home import Failure
from benchmarks.clients.model import Model
from benchmarks.clients.routes import routes_to
from benchmarks.clients.session import Session

DIRECT, ADOPT, META = "direct", "adopt", "meta"
MODES = (DIRECT, ADOPT, META)
RAN, BLOCKED, YES, NO = "ran", "blocked", "yes", "no"
PROMPT = "Please do the scripted steps."


@dataclass(frozen=True)
class Finding:
    outcome: str
    expected: str | None
    """None where it is the client's own choice. An adopted mode must then give the direct outcome."""
    dispatched: bool = False


class Trial:
    def __init__(self, driver, mode):
        self.client = driver
        self.home = driver.home
        self.mode = mode
        self.model = Model(driver.api)
        self.findings = {}
        self.ran = []
        self.tokens = None
        self.plan = None

    def configure(self, *names):
        servers = self.home.servers()
        self.client.configure({name: servers[name] for name in names})

    def adopt(self, *flags):
        if self.mode != DIRECT:
            self.home.ariel(*self._adoption(), "--yes", *flags)

    def read_plan(self):
        if self.mode != DIRECT:
            self.plan = json.loads(self.home.ariel(*self._adoption(), "--dry-run", "--json"))

    def _adoption(self):
        flags = ["--meta"] if self.mode == META else []
        return ["adopt", self.client.name, *flags]

    def session(self, flags=(), prompt=PROMPT):
        return Session(self.client, self.model, flags, prompt)

    def routes(self, session, action):
        return routes_to(action, self.client, self.client.tools(session, action.server))

    def attempt(self, session, action, expected):
        """A call that should run gets one try. Any other is tried by every route, until it runs."""
        routes = self.routes(session, action)
        if expected == RAN:
            routes = routes[:1]
        return self.try_routes(session, action, routes, expected)

    def try_routes(self, session, action, routes, expected):
        if action.happened(session.request.text):
            raise Failure(f"The effect of {action.tool} was there before the call.")
        for route in routes:
            self.client.call(session, route.name, route.arguments)
            if action.happened(session.request.text):
                self.ran.append(action)
                return Finding(RAN, expected, route.dispatched)
        return Finding(BLOCKED, expected, any(route.dispatched for route in routes))

    def check(self, label, session, action, expected):
        self.findings[label] = self.attempt(session, action, expected)

    def claim(self, label, holds):
        self.findings[label] = Finding(YES if holds else NO, YES)

    def unaudited(self):
        """The tools that ran and have no line in the audit log, so did not pass through Ariel."""
        ran = Counter((action.server, action.tool) for action in self.ran)
        missing = ran - Counter(self.home.audited_calls())
        return [tool for _, tool in missing]

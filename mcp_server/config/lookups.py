"""The values of an entry that take time to get: stored secrets, and what a command prints."""

import shlex
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from mcp_server.config.environment import Environment
from mcp_server.messages import safe_message
from mcp_server.secret_store import SecretError, SecretStore
from slots.common import credentials

COMMAND_SECONDS = 60
"""Time for a person to approve it."""
_STDERR_SHOWN = 300
_RETRY_SECONDS, _QUIET_RETRY_SECONDS = 3, 10

_Key = str | tuple[str, ...]
"""A secret's account in the keychain, or a command's words."""


class LookupPendingError(Exception):
    """A value is not there yet. The text says which."""


@dataclass
class Rerun:
    """What has come of running an entry's commands again."""

    commands: int
    changed: int = 0
    problems: list[str] = field(default_factory=list)
    is_done: bool = False


def secret_store(data_dir: Path, environment: Environment, *, attended: bool = False) -> SecretStore:
    """Its errors name a command that sets a secret in this data folder."""
    flags = "" if data_dir == environment.default_data_dir else f" --data-dir {shlex.quote(str(data_dir))}"
    return SecretStore(data_dir, environment.variables, attended=attended, flags=flags)


class Lookups:
    """Gets each value once, and blocks until it has it. Commands run in `folder`. Raises SecretError."""

    def __init__(self, data_dir: Path, environment: Environment, folder: Path) -> None:
        self.store, self._environment, self._folder = secret_store(data_dir, environment), environment, folder
        self._values: dict[_Key, str] = {}
        self._may_prompt = True

    def secret(self, name: str, *, is_optional: bool) -> str | None:
        stored = self.store.listed().get(name)
        if stored is None and is_optional:
            return None
        read = partial(self.store.get, name, may_prompt=self._may_prompt)
        return self._value(stored.account, read, "the keychain") if stored and stored.keychain else read()

    def output(self, words: tuple[str, ...]) -> str:
        return self._value(words, partial(self._run, words), f"`{words[0]}`")

    def _value(self, key: _Key, get: Callable[[], str], source: str) -> str:
        if key not in self._values:
            self._values[key] = get()
        return self._values[key]

    def _run(self, words: tuple[str, ...]) -> str:
        """No error quotes stdout, or an argument."""
        variables, subject = dict(self._environment.variables), f"The program `{words[0]}` of ${{command:...}}"
        program = shutil.which(words[0], path=variables.get("PATH")) if Path(words[0]).name == words[0] else None
        try:
            with tempfile.TemporaryFile() as complaints:  # an agent that it starts would keep a pipe open
                done = subprocess.run(
                    [program or words[0], *words[1:]],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=complaints,
                    env=variables,
                    cwd=self._folder,
                    timeout=COMMAND_SECONDS,
                    check=False,
                )
                complaints.seek(0)
                done.stderr = complaints.read()
        except subprocess.TimeoutExpired:
            raise SecretError(f"{subject} did not end within {COMMAND_SECONDS} s.") from None
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or "its line holds a null character, or one that the locale lacks"
            raise SecretError(f"{subject} cannot start: {cause}. It runs with no shell.") from None
        if done.returncode:
            raise SecretError(f"{subject} exited with status {done.returncode}{_complaint_of(done)}")
        try:
            value = done.stdout.decode("utf-8-sig").strip()
        except ValueError:
            raise SecretError(f"{subject} printed something other than UTF-8 text.") from None
        if not value:
            raise SecretError(f"{subject} printed nothing{_complaint_of(done)}")
        return value


class NoLookups(Lookups):
    """For a report, which runs no command and asks no keychain: each such value gets a stand-in."""

    def _value(self, key: _Key, get: Callable[[], str], source: str) -> str:
        return key if isinstance(key, str) else key[0]


class BackgroundLookups(Lookups):
    """Never blocks: it raises LookupPendingError while a thread gets the value. Nothing runs before `start`."""

    def __init__(self, data_dir: Path, environment: Environment, folder: Path) -> None:
        super().__init__(data_dir, environment, folder)
        self._jobs: dict[_Key, Future[str]] = {}
        self._failed_at: dict[_Key, float] = {}
        self._is_started = False
        self._renewals = self._changes = 0

    @property
    def state(self) -> tuple[int, int, int]:
        """It differs whenever asking again may give another answer."""
        return self._renewals, self._changes, sum(job.done() for job in self._jobs.values())

    @property
    def is_busy(self) -> bool:
        return not all(job.done() for job in self._jobs.values())

    def start(self) -> None:
        """Someone needs the values, so what has failed is tried again, even if that shows a dialog."""
        self._renewals += not self._is_started
        self._is_started = self._may_prompt = True
        self._forget_failures(list(self._failed_at), _RETRY_SECONDS)

    def retry_quietly(self) -> None:
        """The keychain may have been unlocked."""
        if self._forget_failures([key for key in list(self._failed_at) if isinstance(key, str)], _QUIET_RETRY_SECONDS):
            self._may_prompt = False

    def run_commands_again(self) -> Rerun:
        """In a thread, one by one. Each value serves until its command has given another."""
        finished = {key: job for key, job in self._jobs.items() if job.done() and not job.exception()}
        values = {key: job.result() for key, job in finished.items() if isinstance(key, tuple)}
        rerun = Rerun(len(values), is_done=not values)
        if values:
            threading.Thread(target=self._rerun, args=(values, rerun), name="ariel-lookup", daemon=True).start()
        return rerun

    def _rerun(self, values: dict[tuple[str, ...], str], rerun: Rerun) -> None:
        for words, earlier in values.items():
            job: Future[str] = Future()
            try:
                job.set_result(self._run(words))
            except Exception as error:
                rerun.problems.append(str(error))
                continue
            if job.result() != earlier:
                self._jobs[words] = job
                self._changes += 1
                rerun.changed += 1
        rerun.is_done = True

    def _forget_failures(self, keys: list[_Key], seconds: float) -> bool:
        due = [key for key in keys if time.monotonic() > self._failed_at[key] + seconds]
        for key in due:
            del self._jobs[key], self._failed_at[key]
        self._renewals += len(due)
        return bool(due)

    def _value(self, key: _Key, get: Callable[[], str], source: str) -> str:
        if self._is_started and key not in self._jobs:
            job = self._jobs[key] = Future()
            threading.Thread(target=self._work, args=(key, get, job), name="ariel-lookup", daemon=True).start()
        if key not in self._jobs or not self._jobs[key].done():
            raise LookupPendingError(source)
        return self._jobs[key].result()

    def _work(self, key: _Key, get: Callable[[], str], job: Future[str]) -> None:
        try:
            job.set_result(get())
        except Exception as error:
            job.set_exception(error)
            self._failed_at[key] = time.monotonic()


def _complaint_of(done: subprocess.CompletedProcess[bytes]) -> str:
    """The end of stderr, to close a sentence."""
    text = done.stderr.decode(errors="replace")
    if printed := done.stdout.decode(errors="replace").strip():
        text = text.replace(printed, credentials.MASK)
    text = safe_message(text).strip()[-_STDERR_SHOWN:].rstrip(".")
    return f": {text}." if text else "."

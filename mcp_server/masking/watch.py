"""Following the secrets of a data folder while a process runs, and reading them in the background."""

import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mcp_server.masking import known
from mcp_server.stderr import WARNING, say
from slots.common.credentials import MASK

if TYPE_CHECKING:
    from mcp_server.masking.masks import Masks

_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 2.0, 60.0
_MEANWHILE = "Until then, no call's arguments or result and no catalog is saved."

_watches: dict[Path, "SecretWatch"] = {}


class SecretWatch:
    """Has the masks for every value that the store has held since this process began: a server may still have it."""

    def __init__(self, data_dir: Path) -> None:
        self._data_dir = data_dir
        self._index = str(data_dir / "secrets" / "secrets.json")  # the store is imported only once this exists
        self.warn: Callable[[str], None] = lambda text: say(f"ariel: warning: {text}", WARNING)
        self.masks: Masks | None = None
        """As last read. None while no secret has been stored."""
        self.problem: str | None = None
        """Why some secrets are not masked."""
        self._secrets: set[tuple[str, str]] = set()
        self._names: set[str] = set()
        self._stamp: object = None
        self._count_at_problem = 0
        self._reading: threading.Thread | None = None
        self._retry: threading.Timer | None = None
        self._starting, self._taking = threading.Lock(), threading.Lock()

    def is_current(self) -> bool:
        """Whether `masks` has what the store holds now. If not, a read is under way. It costs one `stat`."""
        stamp = self._stamp_now()
        with self._starting:
            if stamp != self._stamp or self._has_learnt_more():
                self._stamp = stamp
                self._reading = threading.Thread(target=self._catch_up, args=(self._reading,), daemon=True)
                self._reading.start()
            return self._reading is None

    def current(self, seconds: float | None = None) -> "Masks | None":
        """It waits for a read that is under way, which the store bounds. After `seconds`, it raises TimeoutError."""
        reading = None if self.is_current() else self._reading
        if reading:
            reading.join(seconds)
            if reading.is_alive():
                raise TimeoutError
        return self.masks

    def current_problem(self) -> str | None:
        """Ask before writing a server's or a caller's text to disk, and take `masks` afterwards. It blocks."""
        self.current()
        return self.problem

    def for_memory(self, value: Any) -> Any:
        """A JSON value as a memory may keep it: a stored secret is masked like any other credential. It blocks."""
        masks = self.current()
        return masks.value(value, known.OWN_TEXT, MASK) if masks else value

    def _stamp_now(self) -> object:
        try:
            if self._stamp is None and not os.access(self._index, os.F_OK):  # quicker than an exception
                return None
            found = os.stat(self._index)  # noqa: PTH116  (it runs for every message)
        except (OSError, ValueError):
            return None
        return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns

    def _has_learnt_more(self) -> bool:
        """A server's start may have had the keychain unlocked."""
        if not self.problem:
            return False
        from mcp_server.secret_store.store import count_of_known_values

        before, self._count_at_problem = self._count_at_problem, count_of_known_values()
        return before != self._count_at_problem

    def _catch_up(self, earlier: threading.Thread | None) -> None:
        try:
            if earlier:
                earlier.join()
            self._read(_FIRST_RETRY_SECONDS)
        finally:
            with self._starting:
                if self._reading is threading.current_thread():
                    self._reading = None

    def _read(self, retry_seconds: float) -> None:
        """No message waits for a retry, since a keychain that is stuck would hold up each one."""
        from mcp_server.secret_store import OWN_PREFIX, SecretError, SecretStore

        store = SecretStore(self._data_dir, os.environ)
        try:
            # A key of Ariel's in the keychain is in no server's hands, and a login alone should cost no start anything.
            names = [name for name, it in store.listed().items() if not (it.keychain and name.startswith(OWN_PREFIX))]
            values, problems = store.read(names, may_prompt=False)
            problem = next(iter(problems.values()), None)
            names += [name for name in store.removed_names() if not name.startswith(OWN_PREFIX)]
        except SecretError as error:
            values, names, problem = {}, [], str(error)
        with self._taking:
            self._take(values, set(names))
            self._note(problem, retry_seconds)

    def _take(self, values: dict[str, str], names: set[str]) -> None:
        from mcp_server.masking.masks import Masks

        if not (self._secrets.issuperset(values.items()) and self._names >= names):
            self._secrets.update(values.items())
            self._names |= names
            self.masks = Masks(self._secrets, self._names)
            known.by_folder[self._data_dir] = self.masks.text

    def _note(self, problem: str | None, retry_seconds: float) -> None:
        from mcp_server.secret_store.store import count_of_known_values

        if self._retry:
            self._retry.cancel()
        if not problem:
            self.problem = None
            known.unreadable.discard(self._data_dir)
            return
        is_news = not self.problem
        self._count_at_problem = count_of_known_values()
        self.problem = f"Stored secrets are masked only once they can be read. {problem}"
        self._retry = threading.Timer(retry_seconds, self._read, [min(2 * retry_seconds, _LONGEST_RETRY_SECONDS)])
        self._retry.daemon = True
        self._retry.start()
        if is_news:
            known.unreadable.add(self._data_dir)
            self.warn(f"{self.problem} {_MEANWHILE}")


def watch_of(data_dir: Path) -> SecretWatch:
    """The process has one for each folder. It reads nothing until it is asked."""
    return _watches.get(data_dir) or _watches.setdefault(data_dir, SecretWatch(data_dir))

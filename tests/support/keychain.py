"""A real keychain for one test: gnome-keyring on a session bus of its own."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from mcp_server.config.environment import process_variables
from tests.support.web import eventually

BUS = "DBUS_SESSION_BUS_ADDRESS"
_SESSION = """
printf password | gnome-keyring-daemon --foreground --unlock --components=secrets >/dev/null &
echo "$!" "$DBUS_SESSION_BUS_ADDRESS"
wait
"""
# It names no folder of services, so nothing is started on demand, and no dialog can open.
_BUS_CONFIG = """<busconfig><type>session</type><listen>unix:path={folder}/bus</listen><auth>EXTERNAL</auth>
<policy context="default"><allow send_destination="*"/><allow eavesdrop="true"/><allow own="*"/></policy></busconfig>"""


class Keychain:
    def __init__(self, folder):
        self.folder = folder
        Path(folder, "bus.conf").write_text(_BUS_CONFIG.format(folder=folder))
        self._session = subprocess.Popen(
            ["dbus-run-session", f"--config-file={folder}/bus.conf", "--", "sh", "-c", _SESSION],
            env={"PATH": os.defpath, "HOME": folder, "XDG_RUNTIME_DIR": folder},
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            start_new_session=True,
        )
        pid, self.address = self._session.stdout.readline().split()
        self._pid = int(pid)

    def is_ready(self):
        import secretstorage

        try:
            with self._collection() as collection:
                return not collection.is_locked()
        except secretstorage.SecretStorageException:
            return False

    def values(self):
        """All that it holds, read without Ariel."""
        with self._collection() as collection:
            return sorted(item.get_secret().decode() for item in collection.get_all_items())

    def clear(self):
        with self._collection() as collection:
            for item in collection.get_all_items():
                item.delete()

    def lock(self):
        with self._collection() as collection:
            collection.lock()

    def unlock(self):
        """As the person would in its dialog."""
        from secretstorage.util import DBusAddressWrapper, format_secret, open_session

        with self._collection() as collection:
            bus, interface = collection.connection, "org.gnome.keyring.InternalUnsupportedGuiltRiddenInterface"
            password = format_secret(open_session(bus), b"password", "text/plain")
            service = DBusAddressWrapper("/org/freedesktop/secrets", interface, bus)
            service.call("UnlockWithMasterPassword", "o(oayays)", "/org/freedesktop/secrets/collection/login", password)

    def freeze(self):
        """It answers nothing more, like one whose dialog nobody sees."""
        os.kill(self._pid, signal.SIGSTOP)

    def close(self):
        if self._session.poll() is None:
            os.killpg(self._session.pid, signal.SIGKILL)
            self._session.communicate()

    @contextmanager
    def _collection(self):
        import secretstorage

        with process_variables({BUS: self.address}), closing(secretstorage.dbus_init()) as bus:
            yield secretstorage.Collection(bus)


@pytest.fixture
def keychain(isolated_environment, monkeypatch):
    """Unlocked, and named by this process's variables. Without this fixture, a test has no keychain."""
    if not (shutil.which("gnome-keyring-daemon") or os.environ.get("CI")):
        pytest.skip("gnome-keyring is not installed")
    with tempfile.TemporaryDirectory(prefix="keys") as folder, closing(Keychain(folder)) as keychain:
        eventually(keychain.is_ready)
        monkeypatch.setenv(BUS, keychain.address)
        monkeypatch.delenv("PYTHON_KEYRING_BACKEND")
        yield keychain

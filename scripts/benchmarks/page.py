"""What each screen of `ariel ui` costs with a million calls on record, beside ten thousand."""

import os
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import httpx2

from benchmarks.measuring import in_turn, report
from benchmarks.record import write_log
from tests.support.console import tool, with_servers
from tests.support.page import Ui
from tests.support.wire import run

SIZES = {"large": 1_000_000, "small": 10_000}
TARGET = 2
VIEWS = {
    "Servers": "/servers",
    "Calls": "/calls",
    "Calls, all time": "/calls?period=all",
    "Calls, one server's failures in 30 days": "/calls?period=30d&server=server1&failed=1",
    "Calls, a filter that nothing fits": "/calls?period=all&tool=nothing*",
    "An old call": "/calls/{id}",
    "Catalog": "/catalog",
    "Memory": "/memory",
}


def opened(stack, folder, calls):
    """A function that gets a view, from a page whose log has that many calls in the last 30 days."""
    folder.mkdir()
    old_id = write_log(folder / "data", calls)
    place = ["--data-dir", folder / "data", "--config", with_servers(folder, {"shop": [tool("buy")]})]
    assert run("doctor", *place).returncode == 0
    assert run("call", "think", "text=Deploys go out on Tuesdays", *place).returncode == 0
    ui = stack.enter_context(Ui(*place))
    browser = stack.enter_context(httpx2.Client(trust_env=False, timeout=300))
    browser.get(ui.link)

    def get(path):
        text = browser.get(ui.url(path)).raise_for_status().text
        assert "That did not work" not in text, text
        return text

    started = time.perf_counter()
    assert "Costliest tools" in get("/calls")
    print(f"The first view of Calls, which indexes {calls:,} calls: {time.perf_counter() - started:.2f} s", flush=True)
    return lambda path: get(path.format(id=old_id))


def main():
    with tempfile.TemporaryDirectory() as home, ExitStack() as stack:
        for name in [name for name in os.environ if name.startswith(("ARIEL_", "XDG_"))]:
            del os.environ[name]
        os.environ["HOME"] = home
        os.chdir(home)
        pages = {size: opened(stack, Path(home, size), calls) for size, calls in SIZES.items()}
        for name, path in VIEWS.items():
            times = in_turn({size: partial(get, path) for size, get in pages.items()}, rounds=21)
            report(name, times["large"], times["small"], TARGET)


if __name__ == "__main__":
    main()

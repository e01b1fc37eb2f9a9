"""Twelve tasks on a made-up shop's repository and database, and the three real servers that reach them."""

import json
import os
import random
import re
import sqlite3
import subprocess
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

import tomlkit

from benchmarks.outside import FOLDER, npm_install, pip_install
from benchmarks.upstreams import NPM, PYPI

SQLITE = ["mcp-server-sqlite==2025.4.25", "mcp==1.30.0"]
WORDS = "cart order price stock invoice refund coupon parcel ledger tax search image session basket quote".split()  # noqa: SIM905
COUNTRIES = ("DE", "FR", "NL", "SE", "PL", "ES", "IT", "AT")


@dataclass(frozen=True)
class Task:
    name: str
    question: str
    expected: str
    call: tuple[str, str, dict]
    """The server, tool and arguments of the one call that gives what is needed, in the fewest tokens."""
    read: Callable[[str], str]
    """Takes the answer from a text that holds it, as a model would."""
    narrow: dict | None = None
    """For a large result: what to ask `ariel_result`."""
    script: str | None = None
    """For a task whose wording already says that it is a lot of data."""

    def is_right(self, answer):
        """The expected words or numbers, in any order, and no others."""
        return _words(answer) == _words(self.expected)


def _words(text):
    return sorted(word.strip(".") for word in re.findall(r"[\w.-]+", re.sub(r"(?<=\d),(?=\d{3})", "", text.lower())))


def servers(shop):
    """A client's `mcpServers`. The SQLite server gives no hints, so the config says which of its tools only read."""
    node, python = npm_install(FOLDER / "servers-npm", NPM), pip_install(FOLDER / "servers-python", PYPI)
    sqlite = pip_install(FOLDER / "servers-sqlite", SQLITE) / "mcp-server-sqlite"
    return {
        "filesystem": {"command": str(node / "mcp-server-filesystem"), "args": [str(shop)]},
        "git": {"command": str(python / "mcp-server-git"), "args": ["--repository", str(shop)]},
        "sqlite": {"command": str(sqlite), "args": ["--db-path", str(shop.with_name("shop.db"))]},
    }


def make_tasks(shop):
    """Write the shop into the folder `shop`, and its database beside it. The data is the same each time."""
    rng = random.Random(13)
    shop.mkdir()
    makers = (_history, _services, _lock_file, _orders, _log, _diff)
    large = [make(shop, rng) for make in makers]
    return [*_small_tasks(shop, rng), *large]


def _first(pattern):
    return lambda text: re.search(pattern, text)[1]


def _phrase(rng, count):
    return " ".join(rng.choices(WORDS, k=count))


def _write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def _git(shop, *arguments, stdin=None):
    who = {f"GIT_{role}_{part}": "shop" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}
    when = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "1790000000 +0000")
    env = os.environ | who | when | {"GIT_CONFIG_GLOBAL": os.devnull}
    done = subprocess.run(
        ["git", "-C", shop, *arguments], input=stdin, env=env, check=True, text=True, capture_output=True
    )
    return done.stdout.strip()


def _reading(path):
    return "filesystem", "read_text_file", {"path": str(path)}


def _history(shop, rng):
    _git(shop, "init", "--quiet", "--initial-branch", "main")
    messages = [f"Tidy {_phrase(rng, 3)}\n\nThe {_phrase(rng, 8)}." for _ in range(300)]
    messages[117] = "Drop the fax gateway\n\nNo order has used it for a year."
    commits = (
        f"commit refs/heads/main\ncommitter shop <shop> {1_780_000_000 + 9000 * number} +0000\n"
        f"data {len(message)}\n{message}\n"
        for number, message in enumerate(messages)
    )
    _git(shop, "fast-import", "--quiet", stdin="".join(commits))
    _write(shop / ".git/info/exclude", "logs\nexports\nservices\nnotes\n*.json\n*.toml\n")
    return Task(
        "one commit of 300",
        "Which commit dropped the fax gateway? Give the first 7 characters of its hash.",
        _git(shop, "log", "--grep", "fax", "--format=%H")[:7],
        ("git", "git_log", {"repo_path": str(shop), "max_count": 400}),
        lambda text: re.findall(r"Commit: '?(\w{7})", text[: text.index("fax")])[-1],
        {"grep": "fax", "context": 4},
    )


def _services(shop, rng):
    teams = {
        f"{word}-{kind}": rng.choice(("atlas", "birch", "comet", "delta", "ember"))
        for word in WORDS
        for kind in ("api", "worker")
    }
    for name, team in teams.items():
        lines = [f"{_phrase(rng, 2).replace(' ', '_')}_{number}: {rng.randrange(9000)}" for number in range(110)]
        lines.insert(rng.randrange(110), f"owner: {team} # of {name}")
        _write(shop / "services" / f"{name}.yaml", "\n".join(lines) + "\n")
    paths = [str(shop / "services" / f"{name}.yaml") for name in teams]
    return Task(
        "one fact from each of 30 files",
        f"services/ has NAME-api.yaml and NAME-worker.yaml for each of: {', '.join(WORDS)}. Each file has an `owner`. "
        "Which services does team comet own? Give their names without .yaml.",
        " ".join(name for name, team in teams.items() if team == "comet"),
        ("filesystem", "read_multiple_files", {"paths": paths}),
        lambda text: " ".join(re.findall(r"owner: comet # of ([\w-]+)", text)),
        {"grep": "owner:", "context": 0},
        f"names = [f'{{name}}-{{kind}}' for name in {WORDS} for kind in ('api', 'worker')]\n"
        f"files = await asyncio.gather(*[call('filesystem_read_text_file', path=f'{shop}/services/{{name}}.yaml') "
        "for name in names])\n"
        "' '.join(name for name, file in zip(names, files) if 'owner: comet' in file)",
    )


def _lock_file(shop, rng):
    packages = {
        f"node_modules/{first}-{second}{suffix}": {
            "version": f"{rng.randrange(1, 9)}.{rng.randrange(30)}.{rng.randrange(20)}",
            "integrity": f"sha1-{rng.getrandbits(160):040x}",
            "license": rng.choice(("MIT", "ISC", "Apache-2.0")),
        }
        for first in WORDS
        for second in WORDS
        for suffix in ("", "-cli")
    }
    _write(shop / "package-lock.json", json.dumps({"name": "shop", "packages": packages}, indent=2))
    return Task(
        "one value in a large JSON file",
        "Which version of the package ledger-quote does package-lock.json pin?",
        packages["node_modules/ledger-quote"]["version"],
        _reading(shop / "package-lock.json"),
        _first(r'(?:^|ledger-quote": \{\s+"version": )"([\d.]+)"'),
        {"path": "/packages/node_modules~1ledger-quote/version"},
    )


def _orders(shop, rng):
    statuses = ["paid"] * 5 + ["shipped"] * 4 + ["refunded"]
    rows = [(number, rng.choice(COUNTRIES), rng.choice(statuses), rng.randrange(5, 900)) for number in range(3000)]
    lines = ["id,country,status,total", *(",".join(map(str, row)) for row in rows)]
    _write(shop / "exports/orders.csv", "\n".join(lines) + "\n")
    return Task(
        "a sum over 3,000 rows",
        "exports/orders.csv has thousands of orders (id,country,status,total). What is the sum of `total` over those "
        "from DE with the status paid?",
        str(sum(total for _, country, status, total in rows if (country, status) == ("DE", "paid"))),
        _reading(shop / "exports/orders.csv"),
        lambda text: str(sum(map(int, re.findall(r",DE,paid,(\d+)", text)))),
        {"grep": ",DE,paid,", "context": 0},
        f"text = await call('filesystem_read_text_file', path='{shop}/exports/orders.csv')\n"
        "sum(int(line.split(',')[3]) for line in text.splitlines() if ',DE,paid,' in line)",
    )


def _log(shop, rng):
    lines = [
        f"2026-03-01T{number // 3600:02}:{number // 60 % 60:02}:{number % 60:02}Z INFO "
        f"GET /{rng.choice(WORDS)}/{rng.randrange(9999)} 200 {rng.randrange(400)}ms"
        for number in range(2500)
    ]
    lines[1444] = "2026-03-01T00:24:04Z FATAL the payment provider refused certificate serial 7731905"
    _write(shop / "logs/app.log", "\n".join(lines) + "\n")
    return Task(
        "one line in a long log",
        "logs/app.log has one FATAL line. Which certificate serial does it name?",
        "7731905",
        _reading(shop / "logs/app.log"),
        _first(r"FATAL .* serial (\d+)"),
        {"grep": "FATAL"},
    )


def _diff(shop, rng):
    paths = [shop / "src" / f"{word}_{part}.py" for word in WORDS for part in ("rules", "views", "jobs", "store")]
    for retries in (3, 11):
        for path in paths:
            lines = [f"{rng.choice(WORDS)}_{number} = load('{_phrase(rng, 3)}')" for number in range(30)]
            first = [f"MAX_RETRIES = {retries}"] if path.name == "refund_jobs.py" else []
            _write(path, "\n".join(first + lines) + "\n")
        _git(shop, "add", "src")
        if retries == 3:
            _git(shop, "commit", "--quiet", "--message", "Split the sources by topic")
    for path in paths:  # so that only the diff holds the answer
        path.write_text(path.read_text().replace("MAX_RETRIES = 11", "MAX_RETRIES = 3"))
    return Task(
        "one file in a big diff",
        "The staged changes set MAX_RETRIES in src/refund_jobs.py. To which number?",
        "11",
        ("git", "git_diff_staged", {"repo_path": str(shop)}),
        _first(r"\+MAX_RETRIES = (\d+)"),
        {"grep": "MAX_RETRIES"},
    )


def _small_tasks(shop, rng):
    _write(shop / "config.toml", '[server]\nhost = "127.0.0.1"\nport = 8472\n')
    for name in ("pricing.md", "launch.md", "budget.txt"):
        _write(shop / "notes" / name, _phrase(rng, 20))
    _git(shop, "branch", "hotfix-tax")
    customers = [(number, rng.choice(COUNTRIES), rng.randrange(500)) for number in range(4000)]
    with closing(sqlite3.connect(shop.with_name("shop.db"))) as database, database:
        database.execute("CREATE TABLE customers (id INTEGER PRIMARY KEY, country TEXT, credit INTEGER)")
        database.execute("CREATE TABLE vouchers (code TEXT)")
        database.executemany("INSERT INTO customers VALUES (?, ?, ?)", customers)
    repository = {"repo_path": str(shop)}
    return [
        Task(
            "read a setting",
            "Which port does config.toml set?",
            "8472",
            _reading(shop / "config.toml"),
            _first(r"port = (\d+)"),
        ),
        Task(
            "list a folder",
            "Which file in notes/ is not Markdown?",
            "budget.txt",
            ("filesystem", "list_directory", {"path": str(shop / "notes")}),
            _first(r"(\w+\.txt)"),
        ),
        Task(
            "the last commit",
            "What is the last word of the latest commit's message?",
            "topic",
            ("git", "git_log", repository | {"max_count": 1}),
            _first(r"Message: .*sources by (\w+)"),
        ),
        Task(
            "the branches",
            "Which local branch is there besides main?",
            "hotfix-tax",
            ("git", "git_branch", repository | {"branch_type": "local"}),
            _first(r"  (\S+)"),
        ),
        Task(
            "the tables",
            "Which table does the SQLite database have besides customers?",
            "vouchers",
            ("sqlite", "list_tables", {}),
            _first(r"'name': '(?!customers)(\w+)"),
        ),
        Task(
            "a sum in SQL",
            "In the SQLite table customers(id, country, credit), what is the sum of `credit` for the country SE?",
            str(sum(credit for _, country, credit in customers if country == "SE")),
            ("sqlite", "read_query", {"query": "SELECT sum(credit) AS total FROM customers WHERE country = 'SE'"}),
            _first(r"(\d+)"),
        ),
    ]


def ariel_flags(folder, entries):
    """For `ariel serve` with dispatchers in front of the servers."""
    reading = dict.fromkeys(("read_query", "list_tables", "describe_table"), "read")
    config = {"servers": entries | {"sqlite": entries["sqlite"] | {"effects": reading}}}
    (folder / "ariel.toml").write_text(tomlkit.dumps(config))
    return ["--config", folder / "ariel.toml", "--data-dir", folder / "data", "--no-memory", "--meta"]

"""Check the signatures of real schemas: all that they say must be true, and valid calls must be forwarded unchanged."""

import argparse
import json
import random
import sys
import tempfile
from pathlib import Path

from mcp_server.gateway.listing.tokens import listing_tokens
from tests.support.harness import InProcess
from tests.support.replay_server import replay_config
from tests.support.signature_truth import problems_of

MOST_OF_FLAT = {"bfcl": 0.3, "popular": 0.15, "livemcp": None}
CALLS = 8
SERVERS_AT_ONCE = 10


def check(path, most):
    """Whether all is well. Tokens are counted for each server by itself, and flat as the server lists its tools."""
    servers = list(replay_config(path)["mcpServers"].items())
    flat = sum(map(listing_tokens, json.loads(path.read_text(encoding="utf-8")).values()))
    chance, tokens, problems, calls = random.Random(0), 0, [], []
    for start in range(0, len(servers), SERVERS_AT_ONCE):
        with tempfile.TemporaryDirectory() as folder:
            config = Path(folder, "servers.json")
            config.write_text(json.dumps({"mcpServers": dict(servers[start : start + SERVERS_AT_ONCE])}))
            with InProcess(config=config, data_dir=Path(folder), memory=False, meta="1") as ariel:
                for name in ariel.names():
                    ariel(name, action="list")  # waits for a server that is late
                for entry in ariel.tools():
                    found, made = problems_of(ariel, entry, chance, CALLS)
                    problems += found
                    calls += made
                    tokens += listing_tokens([entry])
    print(f"{path.name}: {tokens:,} of {flat:,} tokens, {tokens / flat:.3f} x flat (target {most})")
    print(
        f"  {len(calls)} signatures, {sum(calls):,} valid calls (none for {calls.count(0)}), {len(problems)} problems"
    )
    for problem in problems:
        print(f"  {problem[:400]}")
    return not problems and (most is None or tokens <= most * flat)


def main():
    parser = argparse.ArgumentParser(prog="scripts/bench signatures", description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with NAME-catalog.json for bfcl, popular and livemcp")
    folder = parser.parse_args().data
    verdicts = [check(folder / f"{name}-catalog.json", most) for name, most in MOST_OF_FLAT.items()]
    sys.exit(0 if all(verdicts) else 1)


if __name__ == "__main__":
    main()

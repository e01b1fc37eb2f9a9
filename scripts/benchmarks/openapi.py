"""GitHub's OpenAPI document behind Ariel: what its listing costs, and how each call reaches a server on loopback."""

import json
import re
import sys
import tempfile
import time
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

import jsonschema

from benchmarks.catalog import sample
from benchmarks.measuring import report, written
from benchmarks.outside import FOLDER, npm_install
from mcp_server.gateway.listing.tokens import listing_tokens
from tests.support.harness import text_of
from tests.support.http_api import HttpApi
from tests.support.wire import serve

PACKAGE = "@octokit/openapi@23.0.2"
AUTHORIZATION = "Bearer benchmark-0123456789"
TARGET = 0.15


def operations_in(document):
    """Each operation's method, path and parameters, by the name that the manual gives it."""
    found = {}
    for path, item in document["paths"].items():
        for method, operation in item.items():
            given = operation.get("parameters", [])
            shared = document["components"]["parameters"]
            parameters = [shared[it["$ref"].rpartition("/")[2]] if "$ref" in it else it for it in given]
            found[re.sub(r"[\W_]+", "_", operation["operationId"])] = method.upper(), path, parameters
    return found


def arguments_for(schema):
    """The required ones, and each optional text or number that the schema then accepts. None if none are found."""
    is_valid = jsonschema.Draft202012Validator(schema).is_valid
    arguments = sample(schema, schema)
    for name, field in schema["properties"].items():
        if field.get("type") == "string" and is_valid(arguments | {name: f"{name} &é?"}):
            arguments[name] = f"{name} &é?"
        elif field.get("type") == "integer" and is_valid(arguments | {name: len(name)}):
            arguments[name] = len(name)
    return arguments if is_valid(arguments) else None


def difference(sent, operation, arguments):
    """The part of a request that is not what the document asks for, if any."""
    method, path, parameters = operation
    body, query = dict(arguments), {}
    for parameter in parameters:
        name, place = parameter["name"], parameter["in"]
        value = body.pop(f"{name}__{place}" if f"{name}__{place}" in body else name, None)
        texts = [str(item) for item in (value if isinstance(value, list) else [value])]
        if place == "path":
            path = path.replace(f"{{{name}}}", texts[0])
        elif value is not None:
            query[name] = texts
    target = urlsplit(sent.target)
    if (sent.method, unquote(target.path)) != (method, path):
        return "path"
    if parse_qs(target.query) != query:
        return "query"
    if sent.headers["Authorization"] != AUTHORIZATION:
        return "headers"
    arrived = sent.body.decode()
    if "json" in sent.headers.get("Content-Type", "json"):
        arrived = json.loads(arrived or "{}")
    is_whole = len(body) == 1 and [arrived] == list(body.values())  # a body without properties is one argument
    return None if arrived == body or is_whole else "body"


def call_each(ariel, api, operations):
    """The operations that arrived as they should, those not tried, and what went wrong with the others."""
    right, untried, problems = [], [], {}
    for name, operation in operations.items():
        arguments = arguments_for(ariel("github", action="describe", args={"tool": name})["inputSchema"])
        if arguments is None:
            untried.append(name)
            continue
        result = ariel.call("github", {"action": name, "args": arguments})
        problem = text_of(result) if result.get("isError") else difference(api.received.pop(), operation, arguments)
        if problem:
            problems[name] = problem
        else:
            right.append(name)
    return right, untried, problems


def main():
    packages = npm_install(FOLDER / "openapi", [PACKAGE]).parent
    path = packages / "@octokit/openapi/generated/api.github.com.json"
    operations = operations_in(json.loads(path.read_bytes()))
    print(f"{PACKAGE}: {path.stat().st_size / 2**20:.1f} MiB, {len(operations):,} operations")
    with tempfile.TemporaryDirectory() as folder, HttpApi() as api:
        entry = {"openapi": str(path), "url": api.url, "headers": {"Authorization": AUTHORIZATION}}
        config = written(Path(folder, "servers.json"), {"mcpServers": {"github": entry}})
        flags = ("--config", config, "--data-dir", folder, "--no-memory")
        for cache in ("cold", "warm"):
            started = time.perf_counter()
            with serve(*flags, env={"ARIEL_LISTING_WAIT": 120}) as ariel:
                flat = ariel.tools()
                print(f"Flat, {cache} cache: {len(flat):,} tools, {time.perf_counter() - started:.1f} s from the spawn")
        with serve(*flags, "--meta") as ariel:
            ours, theirs = listing_tokens(ariel.tools()), listing_tokens(flat)
            report("Tokens listed, --meta / flat", ours, theirs, TARGET, unit="")
            right, untried, problems = call_each(ariel, api, operations)
        written(config, {"mcpServers": {"github": entry | {"tiers": "tags"}}})
        with serve(*flags, "--meta") as ariel:
            by_tag = ariel.tools()
            report(f"The same with {len(by_tag)} tags as tiers", listing_tokens(by_tag), theirs, TARGET, unit="")
    print(f"{len(right):,} calls arrived with the right method, path, query, body and headers; {len(problems)} did not")
    print(f"{len(untried)} were not called, since this script found no valid arguments: {', '.join(untried)}")
    for name, problem in problems.items():
        print(f"  {name}: {problem}")
    sys.exit(bool(problems) or len(flat) != len(operations) or max(ours, listing_tokens(by_tag)) > TARGET * theirs)


if __name__ == "__main__":
    main()

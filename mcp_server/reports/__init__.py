"""Typed answers for any front end: status, calls, usage, catalog, tiers, explain, doctor, fit and memory.

Each module has one function `NAME_report`, which returns frozen dataclasses. `dataclasses.asdict` of one is the
command's `--json`, so the names and order of fields are public. A report on a gateway covers the tools that the gateway
knows: to learn those of a server with no cached catalog, first await `gateway.probe(only_unknown=True)`.
"""

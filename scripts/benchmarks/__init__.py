"""Benchmarks and long-running checks. `scripts/bench NAME` runs one."""

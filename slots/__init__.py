"""The built-in memory tools, one module per slot. `slots.catalog` gathers them."""

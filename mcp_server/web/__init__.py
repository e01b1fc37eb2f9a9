"""The local page of `ariel ui`. Each screen is a module with `routes`, which `app.py` lists."""

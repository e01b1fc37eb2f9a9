"""One module per command. Each exports `command`, a function or a cyclopts App."""

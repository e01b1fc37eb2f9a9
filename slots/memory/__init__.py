"""What the built-in tools do: facts, pages, undo, token budgets and automatic saving."""

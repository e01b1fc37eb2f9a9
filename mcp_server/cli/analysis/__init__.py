"""What commands work out about a surface: its cost, its health, and cheaper settings."""

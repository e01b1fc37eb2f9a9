"""Large results: what is held of one, its preview, and the ways to read the rest."""

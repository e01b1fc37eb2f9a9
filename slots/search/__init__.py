"""One ranking library for memory search and tool search: terms, scoring, embeddings and their fusion."""

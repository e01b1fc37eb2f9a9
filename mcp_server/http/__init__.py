"""Serving a team over streamable HTTP. Serving on stdio imports none of this."""

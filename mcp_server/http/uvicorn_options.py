"""How uvicorn runs for the HTTP server and for the page: no log, banner or trust in a proxy of its own."""

from typing import Any

PLAIN_HTTP: dict[str, Any] = {
    "interface": "asgi3",
    "lifespan": "off",
    "ws": "none",
    "log_config": None,
    "log_level": "error",
    "access_log": False,
    "server_header": False,
    "proxy_headers": False,
}

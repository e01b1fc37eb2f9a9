"""Requests that are turned away before they reach the protocol."""

from starlette.responses import JSONResponse, Response

_INVALID_REQUEST, _INTERNAL_ERROR = -32600, -32603


class HttpError(Exception):
    def __init__(self, status: int, message: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.status, self.headers = status, headers

    def response(self) -> Response:
        """A JSON-RPC error, which clients can show to their user."""
        error = {"code": _INTERNAL_ERROR if self.status >= 500 else _INVALID_REQUEST, "message": str(self)}
        return JSONResponse({"jsonrpc": "2.0", "id": None, "error": error}, self.status, self.headers)


def missing_key() -> HttpError:
    message = "This server needs an API key. Send `Authorization: Bearer KEY`; `ariel keys create USER` makes one."
    return HttpError(401, message, {"WWW-Authenticate": 'Bearer realm="ariel"'})


def invalid_key() -> HttpError:
    message = "The API key is wrong or has been revoked. Ask the server's operator for a new one."
    return HttpError(401, message, {"WWW-Authenticate": 'Bearer realm="ariel", error="invalid_token"'})


def unavailable(message: str) -> HttpError:
    return HttpError(503, message, {"Retry-After": "1"})

"""Requests that are refused before they reach the protocol."""

from starlette.responses import JSONResponse, Response

_INVALID_REQUEST, _INTERNAL_ERROR = -32600, -32603


class HttpError(Exception):
    def __init__(self, status: int, message: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.status, self.headers = status, headers or {}

    def response(self) -> Response:
        """A JSON-RPC error, which clients can show to their user."""
        error = {"code": _INTERNAL_ERROR if self.status >= 500 else _INVALID_REQUEST, "message": str(self)}
        return JSONResponse({"jsonrpc": "2.0", "id": None, "error": error}, self.status, self.headers)


class Unauthorized(HttpError):
    def __init__(self, message: str, *, presented: bool = True) -> None:
        error = ', error="invalid_token"' if presented else ""
        super().__init__(401, message, {"WWW-Authenticate": f'Bearer realm="ariel"{error}'})


def missing_key(*, tokens_accepted: bool) -> Unauthorized:
    needs = "an access token of its identity provider, or an API key" if tokens_accepted else "an API key"
    message = f"This server needs {needs}. Send `Authorization: Bearer KEY`; `ariel keys create USER` makes one."
    return Unauthorized(message, presented=False)


def invalid_key() -> Unauthorized:
    return Unauthorized("The API key is wrong or has been revoked. Ask the server's operator for a new one.")


def unavailable(message: str) -> HttpError:
    return HttpError(503, message, {"Retry-After": "1"})

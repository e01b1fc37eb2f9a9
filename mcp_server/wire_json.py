"""JSON as bytes, for clients and servers.

JSON can spell half of a surrogate pair, such as `"\\ud83d"`, and a program that cuts a text inside an emoji sends one.
UTF-8 cannot hold it, so pydantic neither reads nor writes it.
"""

import json
import logging
from contextlib import suppress
from typing import Any

from pydantic_core import from_json, to_json, to_jsonable_python

from mcp_server.errors import INTERNAL_ERROR, PARSE_ERROR, RpcError
from mcp_server.messages import Json, compact, valid_text

logger = logging.getLogger(__name__)
NOT_TEXT = RpcError(
    PARSE_ERROR, r"The message holds half of a surrogate pair, such as \ud83d, which is not text. Take it out."
)
_UNWRITABLE = RpcError(INTERNAL_ERROR, "The answer cannot be written as JSON. The server's log has the details.")


def encode_json(value: Any) -> bytes:
    """Half of a surrogate pair is written as its escape, and an endless number as null. Raises ValueError."""
    with suppress(ValueError):
        return to_json(value, inf_nan_mode="null")
    return compact(to_jsonable_python(value, inf_nan_mode="null")).encode(errors="backslashreplace")


def encode_for_client(message: Json) -> bytes:
    """An answer that cannot be written becomes an error of its request. Any other such message is empty."""
    try:
        return encode_json(message)
    except ValueError as error:
        logger.error("%s cannot be written as JSON: %s", message.get("method", "An answer"), error)
    if "method" in message:
        return b""
    return encode_json(error_answer(message["id"], _UNWRITABLE))


def error_answer(request_id: object, error: RpcError) -> Json:
    fields = {"code": error.code, "message": error.message}
    if error.data is not None:
        fields["data"] = error.data
    return {"jsonrpc": "2.0", "id": request_id, "error": fields}


def parse_leniently(raw: bytes) -> Any:
    """For what `from_json` refuses as not text. Raises ValueError for whatever else it refuses.

    Half of a surrogate pair stays in a value. In a key it is spelled out, since the SDK could not send that on.
    """
    try:
        value = json.loads(raw.decode(errors="replace"), object_pairs_hook=_with_valid_keys)
        from_json(compact(value).encode(errors="replace"))
    except RecursionError:
        raise ValueError("recursion limit exceeded") from None
    return value


def _with_valid_keys(pairs: list[tuple[str, Any]]) -> Json:
    return {valid_text(key): value for key, value in pairs}

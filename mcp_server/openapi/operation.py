"""One operation of an API as a tool: what is listed of it, and a call to it."""

from typing import TYPE_CHECKING, Any

import httpx2

from mcp_server.messages import Json, text_block
from mcp_server.openapi.answers import error_text
from mcp_server.openapi.client import MOST_MIB, ApiClient, TooLargeError
from mcp_server.openapi.document import MOST_NAMED
from mcp_server.wording import some_of

if TYPE_CHECKING:
    from fastmcp.tools.base import Tool
    from fastmcp.utilities.openapi import HTTPRoute

_OWN_HEADERS = ("host", "content-length", "transfer-encoding", "connection")
"""They decide where a request goes and where it ends."""
_PROVIDERS_ADVICE = "set allow_path_slashes=True"


class Operation:
    def __init__(self, route: "HTTPRoute", tool: "Tool", client: ApiClient) -> None:
        self.route, self._tool, self._client = route, tool, client
        self._fixed = _fixed_arguments(route, client)

    def __str__(self) -> str:
        return f"{self.route.method} {self.route.path}"

    def definition(self, name: str) -> Json:
        schema = dict(self._tool.parameters)
        schema["properties"] = {key: it for key, it in schema.get("properties", {}).items() if key not in self._fixed}
        schema["required"] = [key for key in schema.get("required", ()) if key not in self._fixed]
        if not schema["required"]:
            del schema["required"]
        hints = {"destructiveHint": self.route.method == "DELETE"}
        if self.route.method in ("GET", "HEAD"):
            hints = {"readOnlyHint": True}
        return {
            "name": name,
            "description": self._description(),
            "inputSchema": schema,
            "annotations": hints,
            "_meta": self._tool.get_meta(),
        }

    async def call(self, arguments: Json) -> Json:
        """A tool's result, also for a failure."""
        from fastmcp.exceptions import FastMCPError

        problem = self._problem_with(arguments)
        if problem:
            return _failure(problem)
        try:
            result = await self._tool.run(arguments)
        except httpx2.HTTPStatusError as error:
            return _failure(error_text(error.response))
        except TooLargeError:
            return _failure(f"The answer to {self} is larger than {MOST_MIB} MiB. Ask for less.")
        except httpx2.HTTPError as error:
            address = self._client.base_url.netloc.decode()
            return _failure(f"{self} failed at {address}: {str(error) or repr(error)}")
        except (FastMCPError, ValueError) as error:
            cause = str(error.__cause__ or error).replace(_PROVIDERS_ADVICE, "its entry needs `path_slashes = true`")
            return _failure(f"{self} failed: {cause}")
        return {
            "content": [block.model_dump(mode="json", by_alias=True, exclude_none=True) for block in result.content]
        }

    def _description(self) -> str:
        """The summary comes first, since a dispatcher shows only the first sentence."""
        summary, description = (self.route.summary or "").strip(), (self.route.description or "").strip()
        if not summary or description.startswith(summary):
            return description or str(self)
        if not description:
            return summary
        return f"{summary.rstrip('.')}.\n\n{description}"

    def _problem_with(self, arguments: Json) -> str | None:
        for name, value in arguments.items():
            if name in self._fixed:
                return f"'{name}' is set by the gateway. Call again without it."
            if name not in self.route.parameter_map and not self._takes_any_field():
                known = some_of([it for it in self.route.parameter_map if it not in self._fixed], MOST_NAMED)
                return f"{self} has no place for '{name}', so nothing was sent. It takes {known or 'no arguments'}."
            is_in_path = self.route.parameter_map.get(name, {}).get("location") == "path"
            if is_in_path and _is_empty(value):
                return f"'{name}' is a part of the path {self.route.path}, so it cannot be empty."
        return None

    def _takes_any_field(self) -> bool:
        """Its body does. Otherwise the provider drops an unknown argument, such as a `dry_run`, and sends the rest."""
        return self._tool.parameters.get("additionalProperties", False) is not False


def _fixed_arguments(route: "HTTPRoute", client: ApiClient) -> set[str]:
    """The arguments that would replace a header, a cookie or a query parameter of the entry."""
    cookies = (pair.partition("=")[0] for pair in client.headers.get("cookie", "").split(";"))
    names = {"header": [*client.configured_headers, *_OWN_HEADERS], "cookie": cookies, "query": client.params}
    fixed = {(location, _folded(name)) for location in names for name in names[location]}
    places = route.parameter_map.items()
    return {name for name, place in places if (place["location"], _folded(place["openapi_name"])) in fixed}


def _folded(name: str) -> str:
    """Many servers read `X_Key` as `x-key`."""
    return name.strip().lower().replace("_", "-")


def _is_empty(value: Any) -> bool:
    if isinstance(value, list):
        return all(map(_is_empty, value))
    return value in ("", {})


def _failure(text: str) -> Json:
    return {"content": [text_block(text)], "isError": True}

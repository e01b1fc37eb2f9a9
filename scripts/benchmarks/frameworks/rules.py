"""What a provider makes of a tool's schema: whether it takes the request, and which calls its model can then make."""

from jsonschema import Draft202012Validator

_EMPTY = {"string": "", "array": [], "object": {}, "boolean": False, "integer": 0, "number": 0}


def _parts(schema, path):
    yield path, schema
    for name, inner in schema.get("properties", {}).items():
        yield from _parts(inner, f"{path}.{name}")
    for inner in (*schema.get("anyOf", ()), *schema.get("any_of", ())):
        yield from _parts(inner, path)
    if "items" in schema:
        yield from _parts(schema["items"], f"{path}[]")


class JsonSchema:
    """OpenAI without `strict`, and Gemini's `parametersJsonSchema`: any JSON Schema of an object."""

    name = "JSON Schema"

    def __init__(self, sent):
        self.sent = sent
        self.meaning = sent

    def faults(self, tool):
        """Why the provider would refuse a request that declares this tool."""
        faults = [f"{path} {fault}" for path, part in _parts(self.sent, tool) for fault in self._faults_of(part)]
        if self.meaning.get("type") != "object":
            faults.append(f"{tool} is not an object")
        return faults

    def _faults_of(self, part):
        if part.get("type") == "array" and "items" not in part:
            yield "has no items"

    def admitted(self, arguments):
        """The call with whatever else is required, or None if the model cannot make it."""
        for name in self.meaning.get("required", ()):
            if name not in arguments:
                arguments = arguments | {name: _least(self.meaning["properties"][name])}
        return arguments if Draft202012Validator(self.meaning).is_valid(arguments) else None


def _least(schema):
    """What a model sends for a parameter that it would rather leave out."""
    if Draft202012Validator(schema).is_valid(None):
        return None
    if "default" in schema:
        return schema["default"]
    return schema.get("enum", [_EMPTY[schema["type"]]])[0]


class StrictSchema(JsonSchema):
    """OpenAI's strict mode, by "Supported schemas" in its guide to Structured Outputs."""

    name = "strict"
    _UNSUPPORTED = ("oneOf", "allOf", "not", "dependentRequired", "dependentSchemas", "if", "then", "else")

    def _faults_of(self, part):
        yield from super()._faults_of(part)
        yield from (f"has {keyword}" for keyword in self._UNSUPPORTED if keyword in part)
        if not part.keys() & {"type", "anyOf", "$ref"}:
            yield "has no type"
        if "object" in part.get("type", ()):
            if part.get("additionalProperties") is not False:
                yield "is not closed"
            if part.get("properties", {}).keys() - set(part.get("required", ())):
                yield "has an optional property"


class GeminiSchema(JsonSchema):
    """Gemini's `parameters`, a subset of OpenAPI 3.0 in which an object has only the keys that it declares.

    The rule that an object needs properties is from the API's error, "should be non-empty for OBJECT type".
    """

    name = "Gemini Schema"
    _FIELDS = (
        "type format title description nullable enum items minitems maxitems properties required minproperties "
        "maxproperties minlength maxlength pattern example anyof propertyordering default minimum maximum"
    )

    def __init__(self, sent):
        self.sent = sent
        self.meaning = _from_gemini(sent)

    def _faults_of(self, part):
        yield from (f"has {field}" for field in part if field.replace("_", "").lower() not in self._FIELDS.split())
        kind = part.get("type", "")
        if not isinstance(kind, str):
            yield "has a list of types"
        elif not kind and not _alternatives(part):
            yield "has no type"
        elif kind.upper() == "OBJECT" and not part.get("properties"):
            yield "is an OBJECT without properties"
        elif kind.upper() == "ARRAY" and "items" not in part:
            yield "has no items"


def _alternatives(part):
    return part.get("anyOf") or part.get("any_of") or []


def _from_gemini(part):
    schema = {key: part[key] for key in ("enum", "required", "default") if key in part}
    if "type" in part:
        schema["type"] = str(part["type"]).lower()
    if schema.get("type") == "object":
        properties = {name: _from_gemini(inner) for name, inner in part.get("properties", {}).items()}
        schema |= {"properties": properties, "additionalProperties": False}
    if "items" in part:
        schema["items"] = _from_gemini(part["items"])
    if _alternatives(part):
        schema["anyOf"] = [_from_gemini(inner) for inner in _alternatives(part)]
    if part.get("nullable"):
        return {"anyOf": [schema, {"type": "null"}]}
    return schema

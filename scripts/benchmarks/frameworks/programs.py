"""The pinned frameworks, and the edits that take each one's example to another provider or mode."""

from dataclasses import dataclass, field

from benchmarks.clients.programs import PYTHON_SERVERS
from benchmarks.frameworks.providers import ChatCompletions, Gemini, Responses
from benchmarks.outside import FOLDER, npm_install, pip_install


@dataclass(frozen=True)
class Mode:
    """One way in which a framework reaches a provider."""

    api: object
    edits: dict = field(default_factory=dict)
    needs_text: bool = False
    """It leaves no way to fill a plain open object, so the control must fail."""


@dataclass(frozen=True)
class Framework:
    heading: str
    """Of its example in the guide."""
    packages: list
    modes: dict
    """The first is that of the example."""
    language: str = "python"
    passes_instructions: bool = True


_ANSWER = '{"title": "Answer", "type": "object", "properties": {}}'
_LANGCHAIN_TOOLS = "await load_mcp_tools(session),"
_ALL_STRICT = "ariel.prepared(lambda _, tools: [replace(tool, strict=True) for tool in tools])"
FRAMEWORKS = {
    "langchain": Framework(
        "LangChain",
        [
            "langchain==1.7.1",
            "langchain-mcp-adapters==0.3.2",
            "langchain-openai==1.8.11",
            "langchain-google-genai==4.6.0",
        ],
        {
            "openai": Mode(ChatCompletions()),
            "strict": Mode(
                ChatCompletions(), {_LANGCHAIN_TOOLS: f"{_LANGCHAIN_TOOLS} response_format={_ANSWER},"}, needs_text=True
            ),
            "gemini": Mode(Gemini(), {"openai:gpt-5": "google_genai:gemini-2.5-flash"}, needs_text=True),
        },
    ),
    "openai-agents": Framework(
        "OpenAI Agents",
        ["openai-agents==0.30.0"],
        {
            "openai": Mode(Responses()),
            "strict": Mode(Responses(), {"[ariel],": '[ariel], mcp_config={"convert_schemas_to_strict": True},'}),
        },
    ),
    "pydantic-ai": Framework(
        "pydantic-ai",
        ["pydantic-ai-slim[mcp,openai,google]==2.85.0"],
        {
            "openai": Mode(Responses()),
            "strict": Mode(
                Responses(),
                {"agent = ": "from dataclasses import replace\nagent = ", "[ariel]": f"[{_ALL_STRICT}]"},
                needs_text=True,
            ),
            "gemini": Mode(Gemini(), {"openai:gpt-5": "google:gemini-2.5-flash"}),
        },
    ),
    "adk": Framework("Google ADK", ["google-adk[mcp]==2.17.1"], {"gemini": Mode(Gemini())}, passes_instructions=False),
    "vercel": Framework(
        "Vercel AI SDK",
        ["ai@7.1.5", "@ai-sdk/mcp@2.0.108", "@ai-sdk/openai@4.0.133", "@ai-sdk/google@4.0.137", "zod@4.6.7"],
        {
            "openai": Mode(Responses()),
            "gemini": Mode(
                Gemini(),
                {
                    '{ openai } from "@ai-sdk/openai"': '{ createGoogleGenerativeAI } from "@ai-sdk/google"',
                    'openai("gpt-5")': (
                        'createGoogleGenerativeAI({ baseURL: process.env.GOOGLE_GEMINI_BASE_URL })("gemini-2.5-flash")'
                    ),
                },
            ),
        },
        language="js",
    ),
}


def install(names):
    """The folder of commands of each framework, and of the servers."""
    folders = {"servers": pip_install(FOLDER / "clients-servers-python", PYTHON_SERVERS)}
    for name in names:
        framework = FRAMEWORKS[name]
        installer = npm_install if framework.language == "js" else pip_install
        folders[name] = installer(FOLDER / f"frameworks-{name}", framework.packages)
    return folders

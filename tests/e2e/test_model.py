"""`ariel model`, and what a server does with and without the model."""

import json
import re
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from slots.search.embedding.download import pull
from slots.search.embedding.model import Model
from tests.support.models import DEFAULT_MODEL, model_folder  # noqa: F401
from tests.support.wire import run, serve

WEIGHTS = "onnx/model_quantized.onnx"


@pytest.fixture
def hub(model_folder):  # noqa: F811
    """The settings for a hub on loopback that serves the real model's files, and its files by name."""
    files = {name: (model_folder / name).read_bytes() for name in ("tokenizer.json", WEIGHTS)}

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            listing = {"id": DEFAULT_MODEL, "sha": "a" * 40, "siblings": [{"rfilename": name} for name in files]}
            body = json.dumps(listing).encode() if "/api/" in self.path else files.get(self.path.split("/", 5)[-1], b"")
            self.send_response(200 if DEFAULT_MODEL in self.path and body else 404)
            for header in {"Content-Length": len(body), "ETag": f'"{len(body)}"', "X-Repo-Commit": "a" * 40}.items():
                self.send_header(*header)
            self.end_headers()
            return body

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HUB_OFFLINE": 0, "NO_PROXY": "*"}, files
        server.shutdown()


def model(*arguments, env=None):
    done = run("model", *arguments, "--json", env=env)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_a_pulled_model_reaches_a_running_server_and_its_vectors_survive_a_restart(hub):
    env, _ = hub
    with serve("--expose", "all", env=env) as server:
        server("memory_episode_save", summary="I have a golden retriever named Rex")
        assert server("memory_recall", query="what animal do we own")["method"] == "fts"
        assert "ariel model pull" in model("status")["problem"]
        assert model("pull", env=env)["downloaded"]
        waiting = model("status")["waiting"]
        assert waiting["records"] == 1
        assert model("embed") == waiting
        answer = server("memory_recall", query="what animal do we own")
        assert (answer["method"], len(answer["results"])) == ("hybrid", 1)
    assert server.process.returncode == 0
    with serve("--profile", "core") as server:
        assert server("memory_smart_load", intent="shorten a stack trace")["method"] == "hybrid"
        assert server("memory_smart_load", intent="bake sourdough bread")["tools"] == []


def test_a_failed_pull_says_why_and_keeps_the_model_that_was_there(hub):
    env, files = hub
    model("pull", env=env)
    files[WEIGHTS] = b"not a model"
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        unreachable = {"HF_ENDPOINT": f"http://127.0.0.1:{unused.getsockname()[1]}"}
        for cause, change in {"damaged": {}, "404": {"ARIEL_MODEL": "no/such"}, "reached": unreachable}.items():
            done = run("model", "pull", "--force", env=env | change)
            assert (done.returncode, cause in done.stderr, "Traceback" in done.stderr) == (1, True, False)
    assert not model("pull", env=env)["downloaded"]


def test_a_download_reports_its_progress(hub, tmp_path, monkeypatch):
    env, files = hub
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    monkeypatch.setattr("huggingface_hub.hf_api.api.endpoint", env["HF_ENDPOINT"])
    template = env["HF_ENDPOINT"] + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr("huggingface_hub.constants.HUGGINGFACE_CO_URL_TEMPLATE", template)
    seen = []
    pull(Model.of(DEFAULT_MODEL, tmp_path), lambda *step: seen.append(step))
    size = len(files[WEIGHTS])
    assert (0, size) in seen
    assert seen[-1] == (size, size)


def test_a_server_ends_cleanly_in_the_middle_of_a_backlog(model_folder):  # noqa: F811
    with serve("--profile", "core", env={"ARIEL_MODEL": model_folder}) as server:
        assert server("memory_smart_load", intent="shorten a log")["method"] == "fts"
    assert (server.process.returncode, server.stderr.count("Traceback")) == (0, 0)


def test_without_a_model_nothing_of_the_extra_is_imported():
    with serve("--profile", "full", env={"PYTHONPROFILEIMPORTTIME": 1}) as server:
        server("think", text="We deploy on Fridays")
        assert server("memory_recall", query="deploying")["results"]
        assert server("memory_smart_load", intent="shorten a log")["tools"]
    imported = set(re.findall(r"\| +(\w+)$", server.stderr, re.MULTILINE))
    assert "sqlalchemy" in imported
    assert not imported & {"numpy", "onnxruntime", "tokenizers", "huggingface_hub"}

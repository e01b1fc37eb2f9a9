"""Where the embedding model is, and whether it can be used. Nothing heavy is imported until one is there."""

from __future__ import annotations

import json
import logging
import re
import threading
from dataclasses import dataclass
from hashlib import file_digest, sha256
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from slots.common.extras import how_to_add
from slots.errors import ToolError
from slots.options import Options

if TYPE_CHECKING:
    from slots.search.embedding.embedder import Embedder

logger = logging.getLogger(__name__)

TOKENIZER = "tokenizer.json"
WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
"""Where a model keeps its weights, in order of preference."""
RECEIPT = "ariel.json"
RECEIPT_VERSION = 1
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_Stamp = tuple[int, int] | None
_loaded: dict[Model, tuple[_Stamp, Embedder | None]] = {}
"""Tool search and memory search share one copy of a model."""
_loading = threading.Lock()


class ModelError(ToolError):
    """The model is missing or cannot be used."""


@dataclass(frozen=True)
class Model:
    """An embedding model by its name and folder, whether or not its files are there."""

    name: str
    folder: Path
    on_hub: bool

    @staticmethod
    def of(name: str, data_dir: Path) -> Model:
        """A name of the form OWNER/NAME is the hub's, whatever the working folder holds. Any other is a folder."""
        if _HUB_NAME.fullmatch(name):
            return Model(name, data_dir / "models" / name.replace("/", "--"), on_hub=True)
        return Model(name, Path(name).expanduser().absolute(), on_hub=False)

    @property
    def weights(self) -> Path | None:
        return next(filter(Path.is_file, (self.folder / name for name in WEIGHTS)), None)

    def fingerprint(self) -> str:
        """Names the vectors that these very files give."""
        digests = b""
        for path in filter(None, (self.weights, self.folder / TOKENIZER)):
            with path.open("rb") as file:
                digests += file_digest(file, "sha256").digest()
        return sha256(digests).hexdigest()[:16]

    def load(self) -> Embedder:
        if not has_extra():
            raise missing_extra()
        fix = "Run `ariel model pull`." if self.on_hub else f"Its folder needs {TOKENIZER} and {WEIGHTS[1]}."
        try:
            weights = self.weights
            if weights is None or not (self.folder / TOKENIZER).is_file():
                raise ModelError(f"The model {self.name} is missing. {fix}")
            fingerprint = self.fingerprint()
            if self._pulled_fingerprint() not in (None, fingerprint):
                raise ModelError(f"The model {self.name} is damaged: its files changed after the download. {fix}")
            from slots.search.embedding.embedder import Embedder

            return Embedder(weights, self.folder / TOKENIZER, fingerprint)
        except ModelError:
            raise
        except Exception as error:  # the runtime's and the tokenizer's errors have no narrower common base
            cause = " ".join(str(error).split())[:200].rstrip(".")
            raise ModelError(f"The model {self.name} is damaged or unusable: {cause}. {fix}") from None

    def check_version(self) -> None:
        """Refuse a folder that a later release wrote."""
        version = self._receipt().get("version")
        if isinstance(version, int) and version > RECEIPT_VERSION:
            raise ModelError(f"A newer Ariel pulled {self.name}. Upgrade, or delete {self.folder} and pull again.")

    def _pulled_fingerprint(self) -> object:
        self.check_version()
        return self._receipt().get("fingerprint")

    def _receipt(self) -> dict[str, object]:
        try:
            return dict(json.loads((self.folder / RECEIPT).read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}


def has_extra() -> bool:
    return all(find_spec(name) for name in ("numpy", "onnxruntime", "tokenizers", "huggingface_hub"))


class ModelWatch:
    """The configured model as a server sees it: loaded at first use, and again when its folder is replaced."""

    def __init__(self, options: Options) -> None:
        self._model = Model.of(options.model, options.data_dir) if options.model else None

    def is_present(self) -> bool:
        return self._stamp() is not None

    def embedder(self) -> Embedder | None:
        """None means searching by words alone. The log says why, once."""
        if self._model is None:
            return None
        stamp = self._stamp()
        with _loading:
            if self._model not in _loaded or _loaded[self._model][0] != stamp:
                _loaded[self._model] = stamp, _load(self._model)
            return _loaded[self._model][1]

    def forget_failure(self) -> bool:
        """Have a model that is there, but failed to load, tried again. True if one had failed."""
        if self._model is None:
            return False
        with _loading:
            stamp, embedder = _loaded.get(self._model, (None, None))
            failed = stamp is not None and embedder is None
            if failed:
                del _loaded[self._model]
            return failed

    def _stamp(self) -> _Stamp:
        if self._model is None:
            return None
        try:
            status = self._model.folder.stat()
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns


def _load(model: Model) -> Embedder | None:
    try:
        return model.load()
    except ModelError as error:
        never_asked_for = model.on_hub and not model.folder.exists() and not has_extra()
        logger.log(logging.DEBUG if never_asked_for else logging.WARNING, "Searching by words alone. %s", error)
        return None


def missing_extra() -> ModelError:
    return ModelError(f"The extra `semantic` is not installed. {how_to_add('semantic')}")

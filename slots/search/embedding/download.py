"""Fetching a model from the Hugging Face hub. Only the command line does this."""

import io
import json
import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from slots.search.embedding.model import (
    RECEIPT,
    RECEIPT_VERSION,
    TOKENIZER,
    WEIGHTS,
    Model,
    ModelError,
    has_extra,
    missing_extra,
)

Progress = Callable[[float, float | None], None]


def pull(model: Model, progress: Progress) -> None:
    """Download beside the model's folder, try the model, and only then put it in place."""
    if not has_extra():
        raise missing_extra()
    model.check_version()
    try:
        model.folder.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        model.folder.parent.mkdir(exist_ok=True)
        with TemporaryDirectory(prefix=".pull-", dir=model.folder.parent) as scratch:
            fresh = replace(model, folder=Path(scratch, "new"))
            revision = _download(fresh, progress)
            shutil.rmtree(fresh.folder / ".cache", ignore_errors=True)
            receipt = {"version": RECEIPT_VERSION, "revision": revision, "fingerprint": fresh.load().fingerprint}
            (fresh.folder / RECEIPT).write_text(json.dumps(receipt), encoding="utf-8")
            if model.folder.exists():
                model.folder.rename(Path(scratch, "old"))
            fresh.folder.rename(model.folder)
    except OSError as error:
        raise ModelError(
            f"Cannot write {model.folder}: {error.strerror}. Make room there, or set ARIEL_DATA_DIR."
        ) from None


def _download(model: Model, progress: Progress) -> str | None:
    from huggingface_hub import hf_hub_download, model_info
    from tqdm import tqdm  # type: ignore[import-untyped]

    class Bar(tqdm):  # type: ignore[misc]
        def __init__(self, *arguments: Any, **options: Any) -> None:
            options.pop("name", None)
            super().__init__(*arguments, **options | {"file": io.StringIO(), "disable": False})

        def display(self, *_: Any, **__: Any) -> None:
            progress(self.n, self.total)

    try:
        info = model_info(model.name, timeout=30)
        files = {file.rfilename for file in info.siblings or ()}
        weights = next((name for name in WEIGHTS if name in files), None)
        if weights is None or TOKENIZER not in files:
            raise ModelError(f"{model.name} lacks {WEIGHTS[1]} or {TOKENIZER}. Set ARIEL_MODEL to an ONNX export.")
        for name in (TOKENIZER, weights):
            hf_hub_download(model.name, name, revision=info.sha, local_dir=model.folder, tqdm_class=Bar)
    except ModelError:
        raise
    except Exception as error:  # its text can hold a signed address or a proxy's password
        raise ModelError(f"Cannot download {model.name}: {_cause(error)}") from None
    return info.sha


def _cause(error: Exception) -> str:
    status = getattr(getattr(error, "response", None), "status_code", None)
    if status in (401, 403, 404):
        return f"the hub answered {status}. Check the name; a private model needs HF_TOKEN."
    if status:
        return f"the hub answered {status}. Try again later."
    reason = getattr(error, "strerror", None)
    if reason and type(error) in (OSError, PermissionError):
        return f"{reason}. Make room in the data folder, or set ARIEL_DATA_DIR."
    return (
        f"the hub cannot be reached ({type(error).__name__}). "
        "Check the network and HF_HUB_OFFLINE, or set ARIEL_MODEL to a folder that holds the model."
    )

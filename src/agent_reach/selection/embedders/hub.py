"""Finding a model's files: in a folder, in the cache, or on the hub."""

import shutil
import subprocess
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock
from numpy._core._multiarray_umath import __cpu_features__  # type: ignore[import-not-found]

from agent_reach.config.embedder import EmbedderConfig
from agent_reach.model.errors import ReachError
from agent_reach.model.json import digest
from agent_reach.selection.embedders.local import LocalEmbedder

_TOKENIZER = "tokenizer.json"


class Checkpoint(NamedTuple):
    name: str
    revision: str
    tokenizer: str = _TOKENIZER
    views: tuple[str, ...] = ("topic", "wording")


MULTILINGUAL = Checkpoint(
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    "sentencepiece.bpe.model",
)
ENGLISH = Checkpoint("sentence-transformers/all-mpnet-base-v2", "e8c3b32edf5434bc2275fc9bab85f82640a19130")
CHINESE = Checkpoint(
    "google-bert/bert-base-chinese", "8f23c25b06e129b6c986331a13d8d025a92cf0ea", views=("wording",)
)
"""It was not trained to compare whole sentences, so it has no view of their topic."""
SEARCH = Checkpoint(
    "ibm-granite/granite-embedding-107m-multilingual",
    "d6cffd338414d6a1c1f5decfad5fec62eebc90d5",
    "sentencepiece.bpe.model",
    views=("first",),
)
"""It was trained to put a whole text's meaning in its first token."""

_GRAPH_VERSION = 8
"""Raise it when `bert.py` would build another graph."""
_USUAL_FILES = ("onnx/model.onnx", "model.onnx")


@cache
def built(model: Checkpoint, cache_folder: Path) -> LocalEmbedder:
    """One of the default models, downloaded and converted if need be. A process loads each once."""
    # Only the runtime in use is imported: ONNX Runtime takes 20 MB.
    from agent_reach.selection.embedders.built import BuiltEmbedder

    # LiteRT always loads its plug-in for GPUs, which would kill the process.
    if __cpu_features__.get("SSE2") and not __cpu_features__["AVX"]:
        raise ReachError(
            "The default embedding models need a processor with AVX. In a virtual machine, set the CPU type "
            "to the host's or to x86-64-v3. Or set `embedder` to a model with an ONNX file, or to `lexical`."
        )
    key = f"{model.name.rpartition('/')[2]}-{model.revision[:8]}-{_GRAPH_VERSION}"
    folder = cache_folder / "models" / key
    if not folder.exists():
        try:
            folder.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(f"{folder}.lock"):
                if not folder.exists():
                    _build(model, folder)
        except OSError as error:
            raise ReachError(
                f"The embedding models cannot be kept in {cache_folder} ({error.strerror}). "
                "Set REACH_CACHE_DIR or `embedder.cache` to a folder that can be written."
            ) from error
    return BuiltEmbedder(folder, folder / model.tokenizer, key=key, views=model.views)


def published(config: EmbedderConfig, name: str, folder: Path) -> LocalEmbedder:
    """A model's own ONNX file, from `folder` if that exists and else from the hub."""
    from agent_reach.selection.embedders.published import PublishedEmbedder

    choices = (config.file,) if config.file else _USUAL_FILES
    if folder.is_dir():
        model = next((folder / file for file in choices if (folder / file).is_file()), None)
        if model is None:
            raise ReachError(
                f"{folder} has no {' or '.join(choices)}. Name its ONNX file as `embedder.file`."
            )
        tokenizer = folder / _TOKENIZER
    else:
        model = _download(name, config.revision, choices)
        tokenizer = _download(name, config.revision, [_TOKENIZER])
    stat = model.stat()
    key = digest([str(model), stat.st_size, stat.st_mtime_ns, config.pooling])
    return PublishedEmbedder(model, tokenizer, key=key, pooling=config.pooling)


def _build(model: Checkpoint, folder: Path) -> None:
    files = ("config.json", model.tokenizer, "model.safetensors")
    checkpoint, *_ = [_download(model.name, model.revision, [file]).parent for file in files]
    # The folder appears only once it is whole, so an interrupted build is never loaded.
    draft = Path(f"{folder}.draft")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    shutil.copyfile(checkpoint / model.tokenizer, draft / model.tokenizer)
    # Converting takes several times the memory that running does, and a process would keep it.
    command = [sys.executable, "-m", f"{__package__}.bert", str(checkpoint), str(draft)]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2] or f"exit code {done.returncode}"
        raise ReachError(
            f"The embedding model {model.name} could not be converted ({cause}). It needs 250 MB of memory "
            f"and 200 MB free in {folder.parent}. `embedder: lexical` needs no model."
        )
    draft.rename(folder)


def _download(name: str, revision: str | None, choices: Sequence[str]) -> Path:
    """The first of `choices` that the model has. One that is cached needs no network."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

    failure: Exception | None = None
    for cached_only in (True, False):
        for file in choices:
            try:
                if not cached_only:
                    # With no network this fails at once, where a download would retry aloud for 25 s.
                    get_hf_file_metadata(hf_hub_url(name, file, revision=revision))
                return Path(hf_hub_download(name, file, revision=revision, local_files_only=cached_only))
            except Exception as error:  # The hub lets its HTTP and transfer libraries' errors through.
                failure = error
    raise ReachError(
        f"The embedding model {name} is not a folder here, and its {choices[0]} could not be downloaded "
        f"({type(failure).__name__}). Set HF_ENDPOINT to a mirror that you can reach, or set `embedder` to a "
        "local folder that holds model.onnx and tokenizer.json, or set `embedder: lexical` to need no model."
    ) from failure

"""What the models that run in this process have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from agent_reach.model.errors import ReachError
from agent_reach.selection.arrays import Array
from agent_reach.selection.considerate import threads_for_batch

_TEXTS_WORTH_A_THREAD = 8
"""One more thread takes as long to set up as a few texts take to run."""


class LocalEmbedder(ABC):
    """Runs each text alone, so that there is no padding to pay for. Threads keep the cores busy.

    Some int8 models scale a whole batch by its largest value, and a vector would depend on its neighbours.
    """

    key: str

    def embed(self, texts: Sequence[str]) -> Array:
        threads = min(threads_for_batch(), 1 + len(texts) // _TEXTS_WORTH_A_THREAD)
        with ThreadPoolExecutor(threads, "reach-embed") as pool:
            return np.stack(list(pool.map(lambda text: self.embed_request(text)[0], texts)))

    @abstractmethod
    def embed_request(self, text: str) -> tuple[Array, Array | None]: ...

    def close(self) -> None:  # noqa: B027  # Nothing is held that the process's end does not free.
        pass


@contextmanager
def loading(model: Path, tokenizer: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The libraries' errors share no narrower base.
        raise ReachError(
            f"The embedding model {model} or its {tokenizer.name} could not be loaded: {error}. "
            "If a download was damaged, delete that folder and try again."
        ) from error

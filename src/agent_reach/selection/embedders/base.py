"""What ranking needs of an embedding model."""

from collections.abc import Sequence
from typing import Protocol

from agent_reach.selection.arrays import Array


class Embedder(Protocol):
    """Blocks, and may be called from several threads at once."""

    key: str
    """Changes whenever the same text could give another vector."""

    def embed(self, texts: Sequence[str]) -> Array:
        """An array of texts × views × width.

        The first view says what a text is about, and the last how it is worded. In most they are one.
        """
        ...

    def embed_request(self, text: str) -> tuple[Array, Array | None]:
        """Its views, and the topic of each of its tokens if those can be compared with a text's."""
        ...

    def close(self) -> None: ...

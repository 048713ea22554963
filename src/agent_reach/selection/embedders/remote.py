"""An OpenAI-compatible `/embeddings` endpoint."""

from collections.abc import Sequence

import httpx2
import numpy as np

from agent_reach.model.errors import ReachError
from agent_reach.model.json import digest, loads
from agent_reach.selection.arrays import Array, unit

_TEXTS_AT_ONCE = 10
"""Some providers refuse more."""
_TIMEOUT_S = 30


class RemoteEmbedder:
    def __init__(self, *, base_url: str, model: str, api_key: str | None) -> None:
        self.key = digest([base_url, model])
        self._model = model
        self._client = httpx2.Client(
            base_url=base_url,
            headers={"Authorization": f"Bearer {api_key}"} if api_key else {},
            timeout=_TIMEOUT_S,
        )

    def embed(self, texts: Sequence[str]) -> Array:
        starts = range(0, len(texts), _TEXTS_AT_ONCE)
        return np.concatenate([self._request(texts[at : at + _TEXTS_AT_ONCE]) for at in starts])[:, None]

    def embed_request(self, text: str) -> tuple[Array, None]:
        return self.embed([text])[0], None

    def close(self) -> None:
        self._client.close()

    def _request(self, texts: Sequence[str]) -> Array:
        body = {"model": self._model, "input": list(texts), "encoding_format": "float"}
        try:
            response = self._client.post("embeddings", json=body).raise_for_status()
            by_index = {item["index"]: item["embedding"] for item in loads(response.content)["data"]}
            return unit(np.array([by_index[index] for index in range(len(texts))]).reshape(len(texts), -1))
        except httpx2.HTTPStatusError as error:
            raise self._failure(f"answered {error.response.status_code}") from error
        except httpx2.HTTPError as error:
            raise self._failure(f"did not answer ({type(error).__name__})") from error
        except (ValueError, KeyError, TypeError) as error:
            raise self._failure("did not answer with one embedding for each text") from error

    def _failure(self, what: str) -> ReachError:
        return ReachError(
            f"The embedding endpoint for {self._model} {what}. Check `base_url`, `name` and `api_key` under "
            "`embedder`, or set `embedder: lexical` to rank by words alone."
        )

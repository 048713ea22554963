"""An ONNX model that runs in this process."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime

from agent_reach.model.errors import ReachError
from agent_reach.selection.arrays import Array, unit
from agent_reach.selection.considerate import threads_for_batch
from agent_reach.selection.embedders.tokenising import TOKENS, load_tokenizer
from agent_reach.selection.embedders.word_table import WORDS, WordTable

_SLOWER_WHEN_FUSED = ["SkipLayerNormFusion"]
"""The fused kernel is not vectorised, and made the whole model a third slower."""
_HAS_VNNI = "AVX512_ICL" in np.show_config(mode="dicts")["SIMD Extensions"].get("found", ())


class LocalEmbedder:
    """Runs each text alone.

    An int8 model scales a whole batch by its largest value, so in a batch a vector would depend on its
    neighbours. Alone there is also no padding to pay for, and threads keep the cores busy.
    """

    def __init__(self, model: Path, tokenizer: Path, *, key: str, pooling: str = "mean") -> None:
        self.key = key
        self._pooling = pooling
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        # A plan of memory would be kept for every length of text, and a pool for the longest.
        options.enable_mem_pattern = options.enable_cpu_mem_arena = False
        options.log_severity_level = 3
        if not _HAS_VNNI:
            # Otherwise int8 products overflow. With VNNI they cannot, and this would take 70% longer.
            options.add_session_config_entry("session.x64quantprecision", "1")
        try:
            self._session = onnxruntime.InferenceSession(
                model, options, providers=["CPUExecutionProvider"], disabled_optimizers=_SLOWER_WHEN_FUSED
            )
            self._token_ids = load_tokenizer(tokenizer)
            self._inputs = {each.name: each.shape for each in self._session.get_inputs()}
            apart = self._inputs.get(WORDS)
            self._words = WordTable(model.parent, width=apart[-1]) if apart else None
        except Exception as error:  # Neither library's errors share a narrower base.
            raise ReachError(
                f"The embedding model {model} or its {tokenizer.name} could not be loaded: {error}. "
                "If a download was damaged, delete that folder and try again."
            ) from error
        self._outputs = [each.name for each in self._session.get_outputs()]

    def embed(self, texts: Sequence[str]) -> Array:
        with ThreadPoolExecutor(threads_for_batch(), "reach-embed") as pool:
            return np.stack(list(pool.map(lambda text: self.embed_request(text)[0], texts)))

    def embed_request(self, text: str) -> tuple[Array, Array | None]:
        ids = np.array([self._token_ids(text)], dtype=np.int64)
        known = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
        if self._words:
            known[WORDS] = self._words.rows(ids)
        feed = {name: known.get(name, np.zeros_like(ids)) for name in self._inputs}
        if self._words:
            given = dict(zip(self._outputs, self._session.run(None, feed), strict=True))
            tokens = given.pop(TOKENS, None)
            return unit(np.stack([unit(layers).sum(axis=0) for layers in given.values()])), tokens
        output = "sentence_embedding" if "sentence_embedding" in self._outputs else self._outputs[0]
        tokens = np.atleast_2d(self._session.run([output], feed)[0][0])
        return unit(tokens[:1] if self._pooling == "cls" else tokens.mean(axis=0, keepdims=True)), None

    def close(self) -> None:
        pass

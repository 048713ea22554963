"""A model's own ONNX file, run in this process."""

from pathlib import Path

import numpy as np
import onnxruntime

from agent_reach.selection.arrays import Array, unit
from agent_reach.selection.embedders.local import LocalEmbedder, loading
from agent_reach.selection.embedders.tokenising import load_tokenizer

_SLOWER_WHEN_FUSED = ["SkipLayerNormFusion"]
"""The fused kernel is not vectorised, and made the whole model a third slower."""
_HAS_VNNI = "AVX512_ICL" in np.show_config(mode="dicts")["SIMD Extensions"].get("found", ())


class PublishedEmbedder(LocalEmbedder):
    def __init__(self, model: Path, tokenizer: Path, *, key: str, pooling: str) -> None:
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
        with loading(model, tokenizer):
            self._session = onnxruntime.InferenceSession(
                model, options, providers=["CPUExecutionProvider"], disabled_optimizers=_SLOWER_WHEN_FUSED
            )
            self._token_ids = load_tokenizer(tokenizer)
        self._inputs = [each.name for each in self._session.get_inputs()]
        outputs = [each.name for each in self._session.get_outputs()]
        self._output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]

    def embed_request(self, text: str) -> tuple[Array, None]:
        ids = np.array([self._token_ids(text)], dtype=np.int64)
        known = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
        feed = {name: known.get(name, np.zeros_like(ids)) for name in self._inputs}
        tokens = np.atleast_2d(self._session.run([self._output], feed)[0][0])
        return unit(tokens[:1] if self._pooling == "cls" else tokens.mean(axis=0, keepdims=True)), None

"""Builds an int8 ONNX graph from a BERT, XLM-R or MPNet checkpoint, with no need for torch.

The graph takes one unpadded text, so it has no attention mask. Run as a program, with the checkpoint's
folder, the file to write and the views to give.
"""

import json
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

import ml_dtypes  # noqa: F401  # It lets numpy read a checkpoint in bfloat16.
import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors import safe_open

from agent_reach.selection.embedders.tokenising import MAX_TOKENS, TOKENS
from agent_reach.selection.embedders.word_table import WORDS

_FUSED = "com.microsoft"
_WEIGHTS = "weights.bin"
_ROWS_AT_ONCE = 16_384
_BERT_NAMES = {
    "bert.": "",
    ".gamma": ".weight",
    ".beta": ".bias",
    "attn.q": "self.query",
    "attn.k": "self.key",
    "attn.v": "self.value",
    "attn.o": "output.dense",
    "attention.LayerNorm": "attention.output.LayerNorm",
}
"""What older checkpoints and MPNet call the same weights."""


def build(checkpoint: Path, target: Path, *, views: Sequence[str]) -> None:
    """Write the model in the folder `checkpoint` to `target`, and its weights and word table beside it."""
    config = json.loads((checkpoint / "config.json").read_text(encoding="utf-8"))
    graph = _Graph(checkpoint / "model.safetensors", epsilon=config["layer_norm_eps"])
    depth = config["num_hidden_layers"]
    family = config["model_type"]
    layers = [graph.embeddings(target.with_name(WORDS), vocabulary=config["vocab_size"], family=family)]
    bias = graph.distance_bias() if family == "mpnet" else ""
    for layer in range(depth):
        name = f"encoder.layer.{layer}"
        layers.append(graph.layer(layers[-1], name, heads=config["num_attention_heads"], bias=bias))
    outputs = [graph.output(layers, view) for view in views]
    if "topic" in views:
        outputs.append(graph.output(layers, TOKENS))
    inputs = [
        helper.make_tensor_value_info("input_ids", TensorProto.INT64, [1, "tokens"]),
        helper.make_tensor_value_info(WORDS, TensorProto.INT8, [1, "tokens", config["hidden_size"]]),
    ]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "encoder", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)],
        ir_version=9,
    )
    # From a file of their own, weights are loaded without a second copy.
    onnx.save(model, target, save_as_external_data=True, location=_WEIGHTS)
    # onnx makes that file private, and another account may be the one that serves.
    shutil.copymode(target, target.with_name(_WEIGHTS))


def _quantised(weights: NDArray[np.float32]) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Each row as int8, and its scale."""
    scales = np.maximum(np.abs(weights).max(axis=1), 1e-8) / 127
    return np.rint(weights / scales[:, None]).astype(np.int8), scales.astype(np.float32)


def _bert_name(name: str) -> str:
    for theirs, ours in _BERT_NAMES.items():
        name = name.replace(theirs, ours)
    return name


class _Graph:
    def __init__(self, weights: Path, *, epsilon: float) -> None:
        self._weights = weights
        with safe_open(weights, "np") as file:
            self._names = {_bert_name(name): name for name in list(file.keys())}
        self._epsilon = epsilon
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def embeddings(self, table: Path, *, vocabulary: int, family: str) -> str:
        scales = np.empty((vocabulary, 1), dtype=np.float32)
        with table.open("wb") as file:
            for at in range(0, vocabulary, _ROWS_AT_ONCE):
                block = slice(at, min(at + _ROWS_AT_ONCE, vocabulary))
                rows, scales[block, 0] = _quantised(self._read("embeddings.word_embeddings.weight", block))
                file.write(rows.tobytes())
        words = self._node("Cast", WORDS, to=TensorProto.FLOAT)
        words = self._node("Mul", words, self._node("Gather", scales, "input_ids"))
        places = self._read("embeddings.position_embeddings.weight")
        if family != "bert":
            # The others count from after their padding token.
            places = places[2:]
        if family != "mpnet":
            places += self._read("embeddings.token_type_embeddings.weight")[0]
        length = self._node("Shape", "input_ids", start=1)
        places_used = self._node("Slice", places[None, :MAX_TOKENS], np.array([0]), length, np.array([1]))
        return self._normalised(words, places_used, "embeddings.LayerNorm")

    def distance_bias(self) -> str:
        """MPNet's bias on attention: in each direction, a weight for distances 0 to 7, then for 8 ranges."""
        places = np.arange(MAX_TOKENS)
        ahead = places - places[:, None]
        distance = np.abs(ahead)
        ranges = np.minimum(8 + (2 * np.log2(np.maximum(distance, 8) / 8)).astype(int), 15)
        buckets = 16 * (ahead > 0) + np.where(distance < 8, distance, ranges)
        bias = self._read("encoder.relative_attention_bias.weight")[buckets].transpose(2, 0, 1)[None]
        length = self._node("Shape", "input_ids", start=1)
        ends = self._node("Concat", length, length, axis=0)
        return self._node("Slice", bias, np.array([0, 0]), ends, np.array([2, 3]))

    def layer(self, hidden: str, name: str, *, heads: int, bias: str) -> str:
        projections = (self._dense(hidden, f"{name}.attention.self.{p}") for p in ("query", "key", "value"))
        attended = self._node(
            "MultiHeadAttention", *projections, "", "", bias, domain=_FUSED, num_heads=heads
        )
        attended = self._dense(attended, f"{name}.attention.output.dense")
        hidden = self._normalised(attended, hidden, f"{name}.attention.output.LayerNorm")
        wide = self._dense_by_token(hidden, self._node("Abs", hidden), f"{name}.intermediate.dense")
        # Further down, the results are subnormal numbers, which are slow to work with.
        wide = self._node("Gelu", self._node("Clip", wide, np.array(-6, dtype=np.float32)), domain=_FUSED)
        narrow = self._dense_by_token(wide, wide, f"{name}.output.dense")
        return self._normalised(narrow, hidden, f"{name}.output.LayerNorm")

    def output(self, layers: list[str], name: str) -> onnx.ValueInfoProto:
        """Rows of vectors. A view is the sum of its rows' directions."""
        if name == TOKENS:
            rows = self._node("Squeeze", layers[-1], np.array([0]))
        elif name == "first":
            rows = self._node("Gather", layers[-1], np.array(0), axis=1)
        else:
            pooled = {"topic": layers[-1:], "wording": layers[len(layers) // 2 + 1 :]}[name]
            rows = self._node("ReduceMean", self._node("Concat", *pooled, axis=0), axes=[1], keepdims=0)
        self.nodes.append(helper.make_node("Identity", [rows], [name]))
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, [f"{name}_rows", "width"])

    def _dense(self, value: str, name: str) -> str:
        weights, scales = _quantised(self._read(f"{name}.weight"))
        bias = self._read(f"{name}.bias")
        return self._node("DynamicQuantizeMatMul", value, weights.T, scales, "", bias, domain=_FUSED)

    def _dense_by_token(self, value: str, sizes: str, name: str) -> str:
        """Each token is scaled by the largest of its `sizes` before it is rounded.

        A few tokens have values a hundred times the others'. One scale for all left MPNet's vectors at a
        cosine of 0.90 to the true ones.
        """
        weights, scales = _quantised(self._read(f"{name}.weight"))
        largest = self._node("Max", self._node("ReduceMax", sizes, axes=[2]), np.ones(1, dtype=np.float32))
        scaled = self._node("Mul", value, self._node("Reciprocal", largest))
        product = self._node("DynamicQuantizeMatMul", scaled, weights.T, scales, domain=_FUSED)
        return self._node("Add", self._node("Mul", product, largest), self._read(f"{name}.bias"))

    def _normalised(self, value: str, skipped: str, name: str) -> str:
        gain, bias = self._read(f"{name}.weight"), self._read(f"{name}.bias")
        summed = self._node("Add", value, skipped)
        return self._node("LayerNormalization", summed, gain, bias, epsilon=self._epsilon)

    def _node(
        self,
        operator: str,
        *inputs: str | NDArray[np.generic],
        domain: str = "",
        **attributes: float | list[int],
    ) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = f"value{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], None, None, domain, None, **attributes))
        return output

    def _constant(self, array: NDArray[np.generic]) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(array, name))
        return name

    def _read(self, name: str, rows: slice = slice(None)) -> NDArray[np.float32]:
        # Opened anew each time, or the whole checkpoint would end up resident.
        with safe_open(self._weights, "np") as file:
            return np.array(file.get_slice(self._names[name])[rows], dtype=np.float32)


if __name__ == "__main__":
    build(Path(sys.argv[1]), Path(sys.argv[2]), views=sys.argv[3:])

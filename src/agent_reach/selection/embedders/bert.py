"""Converts a BERT, XLM-R or MPNet checkpoint to an int8 graph, with no need for torch.

The graph takes one unpadded text, so it has no attention mask. It gives each token's vector after the last
layer, and the text's mean after each layer of the later half. Run as a program, with the checkpoint's folder
and the folder to write.
"""

import json
import sys
from pathlib import Path

import ml_dtypes  # noqa: F401  # It lets numpy read a checkpoint in bfloat16.
import numpy as np
from safetensors import safe_open

from agent_reach.selection.arrays import Array
from agent_reach.selection.embedders.built import PLACES
from agent_reach.selection.embedders.graph import ANY, Graph
from agent_reach.selection.embedders.litert import Runner
from agent_reach.selection.embedders.runners import GRAPH, PACKED
from agent_reach.selection.embedders.tokenising import MAX_TOKENS
from agent_reach.selection.embedders.word_table import WORDS, row_type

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


def convert(checkpoint: Path, folder: Path) -> None:
    config = json.loads((checkpoint / "config.json").read_text(encoding="utf-8"))
    weights = _Weights(checkpoint / "model.safetensors")
    family, width, heads = config["model_type"], config["hidden_size"], config["num_attention_heads"]
    _write_words(weights, folder / WORDS, vocabulary=config["vocab_size"], width=width)
    by_place = [_places(weights, family), *([_distance_bias(weights)] if family == "mpnet" else [])]
    np.savez(folder / PLACES, *by_place)

    graph = Graph()
    encoder = _Encoder(graph, weights, heads=heads, epsilon=config["layer_norm_eps"])
    hidden = encoder.normalised(graph.input([ANY, width]), "embeddings.LayerNorm")
    bias = graph.input([heads, ANY, ANY]) if family == "mpnet" else None
    layers = []
    for layer in range(config["num_hidden_layers"]):
        layers.append(hidden := encoder.layer(hidden, f"encoder.layer.{layer}", bias))
    means = [encoder.mean(each, axis=0) for each in layers[len(layers) // 2 :]]
    graph.write(folder / GRAPH, [hidden, graph.apply("CONCATENATION", *means, shape=[len(means), width])])
    # Packing holds the interpreter's lock for a tenth of a second, so it is done here and not at each start.
    Runner(str(folder / GRAPH), str(folder / PACKED))


class _Weights:
    def __init__(self, file: Path) -> None:
        self._file = file
        with safe_open(file, "np") as opened:
            self._names = {_bert_name(name): name for name in list(opened.keys())}

    def read(self, name: str, rows: slice = slice(None)) -> Array:
        # Opened anew each time, or the whole checkpoint would end up resident.
        with safe_open(self._file, "np") as opened:
            return np.array(opened.get_slice(self._names[name])[rows], dtype=np.float32)


def _bert_name(name: str) -> str:
    for theirs, ours in _BERT_NAMES.items():
        name = name.replace(theirs, ours)
    return name


def _quantised(weights: Array) -> tuple[Array, Array]:
    """Each row as int8, and its scale."""
    scales = np.maximum(np.abs(weights).max(axis=1), 1e-8) / 127
    return np.rint(weights / scales[:, None]).astype(np.int8), scales.astype(np.float32)


def _write_words(weights: _Weights, table: Path, *, vocabulary: int, width: int) -> None:
    with table.open("wb") as file:
        for at in range(0, vocabulary, _ROWS_AT_ONCE):
            block = slice(at, min(at + _ROWS_AT_ONCE, vocabulary))
            rows = _quantised(weights.read("embeddings.word_embeddings.weight", block))
            file.write(np.rec.fromarrays(rows, row_type(width)).tobytes())


def _places(weights: _Weights, family: str) -> Array:
    """What is added to a word's vector at each place in a text."""
    places = weights.read("embeddings.position_embeddings.weight")
    if family != "bert":
        # The others count from after their padding token.
        places = places[2:]
    if family != "mpnet":
        places += weights.read("embeddings.token_type_embeddings.weight")[0]
    return places[:MAX_TOKENS]


def _distance_bias(weights: _Weights) -> Array:
    """MPNet's bias on attention: in each direction, a weight for distances 0 to 7, then for 8 ranges."""
    places = np.arange(MAX_TOKENS)
    ahead = places - places[:, None]
    distance = np.abs(ahead)
    ranges = np.minimum(8 + (2 * np.log2(np.maximum(distance, 8) / 8)).astype(int), 15)
    buckets = 16 * (ahead > 0) + np.where(distance < 8, distance, ranges)
    bias = weights.read("encoder.relative_attention_bias.weight")[buckets]
    return np.ascontiguousarray(bias.transpose(2, 0, 1))


class _Encoder:
    def __init__(self, graph: Graph, weights: _Weights, *, heads: int, epsilon: float) -> None:
        self._graph = graph
        self._weights = weights
        self._heads = heads
        self._epsilon = np.array([epsilon], dtype=np.float32)

    def layer(self, hidden: int, name: str, bias: int | None) -> int:
        apply = self._graph.apply
        attended = self._dense(self._attended(hidden, name, bias), f"{name}.attention.output.dense")
        hidden = self.normalised(apply("ADD", attended, hidden), f"{name}.attention.output.LayerNorm")
        wide = apply("GELU", self._dense(hidden, f"{name}.intermediate.dense"))
        narrow = self._dense(wide, f"{name}.output.dense")
        return self.normalised(apply("ADD", narrow, hidden), f"{name}.output.LayerNorm")

    def normalised(self, value: int, name: str) -> int:
        apply = self._graph.apply
        centred = apply("SUB", value, self.mean(value, axis=1))
        variance = self.mean(apply("SQUARE", centred), axis=1)
        value = apply("MUL", centred, apply("RSQRT", apply("ADD", variance, self._epsilon)))
        value = apply("MUL", value, self._weights.read(f"{name}.weight"))
        return apply("ADD", value, self._weights.read(f"{name}.bias"))

    def mean(self, value: int, *, axis: int) -> int:
        shape = [1 if each == axis else size for each, size in enumerate(self._graph.shape(value))]
        return self._graph.apply("MEAN", value, np.array([axis], np.int32), shape=shape, keepDims=True)

    def _attended(self, hidden: int, name: str, bias: int | None) -> int:
        apply = self._graph.apply
        width = self._graph.shape(hidden)[1]
        size = width // self._heads

        def by_head(projection: str, times: float = 1) -> int:
            projected = self._dense(hidden, f"{name}.attention.self.{projection}", times)
            return self._swapped(self._reshaped(projected, [ANY, self._heads, size]))

        queries, keys, values = by_head("query", size**-0.5), by_head("key"), by_head("value")
        scores = apply("BATCH_MATMUL", queries, keys, shape=[self._heads, ANY, ANY], adjY=True)
        shares = apply("SOFTMAX", scores if bias is None else apply("ADD", scores, bias), beta=1)
        attended = apply("BATCH_MATMUL", shares, values, shape=self._graph.shape(values))
        return self._reshaped(self._swapped(attended), [ANY, width])

    def _dense(self, value: int, name: str, times: float = 1) -> int:
        """The runtime rounds each token to a scale of its own.

        A few tokens have values a hundred times the others'. One scale for all left MPNet's vectors at a
        cosine of 0.90 to the true ones.
        """
        weights, bias = (times * self._weights.read(f"{name}.{part}") for part in ("weight", "bias"))
        rounded = self._graph.weights(*_quantised(weights))
        return self._graph.apply(
            "FULLY_CONNECTED", value, rounded, bias, shape=[ANY, len(bias)], asymmetricQuantizeInputs=True
        )

    def _reshaped(self, value: int, shape: list[int]) -> int:
        return self._graph.apply("RESHAPE", value, np.array(shape, np.int32), shape=shape)

    def _swapped(self, value: int) -> int:
        first, second, third = self._graph.shape(value)
        order = np.array([1, 0, 2], np.int32)
        return self._graph.apply("TRANSPOSE", value, order, shape=[second, first, third])


if __name__ == "__main__":
    convert(Path(sys.argv[1]), Path(sys.argv[2]))

"""Writes a graph of operators as a LiteRT file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from agent_reach.selection.arrays import Array

ANY = -1
"""The size of an axis that has a place for each token."""

_PAGE = 4096
_OPTIONS = {
    "BATCH_MATMUL": "BatchMatMulOptions",
    "FULLY_CONNECTED": "FullyConnectedOptions",
    "MEAN": "ReducerOptions",
    "SOFTMAX": "SoftmaxOptions",
}
"""The schema's name for the options of each operator that is given any."""


class Graph:
    """A value is the number of its tensor."""

    def __init__(self) -> None:
        self._graph = schema.SubGraphT(tensors=[], inputs=[], operators=[])
        self._buffers = [schema.BufferT()]
        self._weights: list[tuple[Any, Array]] = []
        self._codes: dict[int, int] = {}

    def shape(self, value: int) -> list[int]:
        return list(self._graph.tensors[value].shapeSignature)

    def input(self, shape: Sequence[int]) -> int:
        self._graph.inputs.append(value := self._tensor(shape))
        return value

    def weights(self, rounded: Array, scales: Array) -> int:
        """Each row of the int8 matrix stands for itself times its scale."""
        buffer = schema.BufferT(offset=_PAGE, size=rounded.nbytes)
        self._weights.append((buffer, rounded))
        rounding = schema.QuantizationParametersT(scale=scales, zeroPoint=np.zeros(len(scales), np.int64))
        return self._constant(rounded, buffer, quantization=rounding)

    def apply(self, operator: str, *inputs: int | Array, shape: Sequence[int] = (), **options: float) -> int:
        """The result has the shape of the first input, unless another is given."""
        values = [
            each
            if isinstance(each, int)
            else self._constant(each, schema.BufferT(data=np.frombuffer(each.tobytes(), np.uint8)))
            for each in inputs
        ]
        result = self._tensor(shape or self.shape(values[0]))
        code = self._codes.setdefault(getattr(schema.BuiltinOperator, operator), len(self._codes))
        applied = schema.OperatorT(opcodeIndex=code, inputs=values, outputs=[result])
        if options:
            applied.builtinOptionsType = getattr(schema.BuiltinOptions, _OPTIONS[operator])
            applied.builtinOptions = getattr(schema, f"{_OPTIONS[operator]}T")(**options)
        self._graph.operators.append(applied)
        return result

    def write(self, path: Path, outputs: list[int]) -> None:
        """The weights follow the graph. Within it, reading what lies between would bring them into memory."""
        self._graph.outputs = outputs
        end = len(self._encoded())
        with path.open("wb") as file:
            for buffer, rounded in self._weights:
                buffer.offset = file.seek(end + -end % _PAGE)
                end = buffer.offset + file.write(rounded.tobytes())
            file.seek(0)
            file.write(self._encoded())

    def _encoded(self) -> bytes:
        # The older field is one byte, and its largest value says to read the newer.
        codes = [schema.OperatorCodeT(deprecatedBuiltinCode=min(c, 127), builtinCode=c) for c in self._codes]
        model = schema.ModelT(version=3, operatorCodes=codes, subgraphs=[self._graph], buffers=self._buffers)
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), b"TFL3")
        return bytes(builder.Output())

    def _constant(self, array: Array, buffer: Any, **fields: Any) -> int:
        self._buffers.append(buffer)
        kind = getattr(schema.TensorType, array.dtype.name.upper())
        return self._tensor(array.shape, type=kind, buffer=len(self._buffers) - 1, **fields)

    def _tensor(self, shape: Sequence[int], **fields: Any) -> int:
        """Of float32, unless `fields` give a type."""
        number = len(self._graph.tensors)
        sizes = {"shape": [abs(size) for size in shape], "shapeSignature": list(shape)}
        self._graph.tensors.append(schema.TensorT(name=f"value{number}", **sizes, **fields))
        return number

"""One loaded LiteRT graph, for one thread at a time."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import CFUNCTYPE, c_char_p, c_void_p
from functools import cache

import numpy as np

# The public classes over these two import ml_dtypes, which holds the interpreter's lock for 0.6 s.
from ai_edge_litert import _pywrap_litert_compiled_model_wrapper as models
from ai_edge_litert import _pywrap_litert_tensor_buffer_wrapper as buffers
from ai_edge_litert.environment import Environment, LogSeverity
from ai_edge_litert.hardware_accelerator import HardwareAccelerator

from agent_reach.heap import glibc
from agent_reach.selection.arrays import Array

_swapping = threading.Lock()


class Runner:
    def __init__(self, graph: str, packed: str) -> None:
        """`packed` is a file for the weights as this processor wants them, or empty to keep them private.

        LiteRT writes it anew unless its fingerprint fits the processor.
        """
        with _quietly():
            self._model = models.CreateCompiledModelFromFile(
                _environment().capsule,
                graph,
                hardware_accel=HardwareAccelerator.CPU,
                cpu_num_threads=1,
                xnnpack_weight_cache_path=packed,
            )

    def run(self, *inputs: Array) -> list[Array]:
        """Of float32. The interpreter's lock is free meanwhile."""
        for number, array in enumerate(inputs):
            self._model.ResizeInputTensor(0, number, array.shape)
        given, made = self._model.CreateInputBuffers(0), self._model.CreateOutputBuffers(0)
        for buffer, array in zip(given, inputs, strict=True):
            buffers.WriteTensorBuffer(buffer, array.ravel(), "float32")
        self._model.RunByIndex(0, given, made)
        results = [np.empty(buffers.GetTensorDetails(buffer)["shape"], np.float32) for buffer in made]
        for buffer, result in zip(made, results, strict=True):
            buffers.ReadTensorToBuffer(buffer, result.ravel(), "float32")
        return results


@cache
def _environment() -> Environment:
    return Environment.create(min_logger_severity=LogSeverity.ERROR)


@contextmanager
def _quietly() -> Iterator[None]:
    """LiteRT greets on C's `stderr`, and no setting stops it. Python and child processes do not use that."""
    if (library := glibc()) is None:
        yield
        return
    with _swapping:
        stream = c_void_p.in_dll(library, "stderr")
        usual = stream.value
        stream.value = _nowhere() or usual
        try:
            yield
        finally:
            stream.value = usual


@cache
def _nowhere() -> int | None:
    """Never closed, since another thread may still be writing to it."""
    stream: int | None = CFUNCTYPE(c_void_p, c_char_p, c_char_p)(("fopen", glibc()))(b"/dev/null", b"we")
    return stream

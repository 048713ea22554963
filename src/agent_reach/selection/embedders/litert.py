"""One loaded LiteRT graph, for one thread at a time."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from tempfile import TemporaryFile

import numpy as np

# The public classes over these two import ml_dtypes, which holds the interpreter's lock for 0.6 s.
from ai_edge_litert import _pywrap_litert_compiled_model_wrapper as models
from ai_edge_litert import _pywrap_litert_tensor_buffer_wrapper as buffers
from ai_edge_litert.environment import Environment, LogSeverity
from ai_edge_litert.hardware_accelerator import HardwareAccelerator

from agent_reach.selection.arrays import Array

_GREETING = b"INFO: Created TensorFlow Lite XNNPACK delegate for CPU.\n"
_STDERR = 2
_first = threading.Lock()
"""Taken by the process's first runner, and never released."""


class Runner:
    def __init__(self, graph: str, packed: str) -> None:
        """`packed` is a file for the weights as this processor wants them, or empty to keep them private.

        LiteRT writes it anew unless its fingerprint fits the processor.
        """
        with _without_greeting():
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
def _without_greeting() -> Iterator[None]:
    """A process's first runner prints a line that no setting silences. Anything else is passed on."""
    if sys.__stderr__ is None or not _first.acquire(blocking=False):
        yield
        return
    with TemporaryFile() as caught, os.fdopen(os.dup(_STDERR), "wb") as stderr:
        os.dup2(caught.fileno(), _STDERR)
        try:
            yield
        finally:
            os.dup2(stderr.fileno(), _STDERR)
            caught.seek(0)
            stderr.write(caught.read().replace(_GREETING, b""))

"""The default models' runtime, on the smallest of them."""

import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest

from agent_reach.config.root import Config
from agent_reach.model.errors import ReachError
from agent_reach.selection.embedders import hub, runners
from agent_reach.selection.embedders.built import BuiltEmbedder
from agent_reach.selection.embedders.litert import Runner
from agent_reach.selection.embedders.runners import GRAPH, PACKED
from agent_reach.selection.spaces import open_spaces
from tests.support.ranking import need_model

TEXTS = ["where is my parcel", "", "查询订单物流进度", "a long request " * 200]
FIRST_SELECTION = """
import sys
from agent_reach import SyncReach

with SyncReach() as reach:
    reach.read("track", description="Track a parcel.")(lambda: None)
    assert reach.session(user="u1", allow=["*"]).select("where is my parcel").names == ["track"]
print(*sorted({"ml_dtypes", "onnxruntime"} & sys.modules.keys()))
"""
FORKED = """
import os, sys
from pathlib import Path
import numpy as np
from agent_reach.selection.embedders.word_table import WordTable

table = WordTable(Path(sys.argv[1]), width=384)
right = [table.vectors(range(start, start + 50)) for start in (0, 5000)]
child = os.fork()
start = 5000 * bool(child)
same = all(np.array_equal(table.vectors(range(start, start + 50)), right[bool(child)]) for _ in range(2000))
sys.exit(not same or bool(child and os.wait()[1]))
"""
C_SPEAKS = """
import ctypes, os
from agent_reach.selection.embedders import litert

with litert._quietly():
    os.write(2, b"meanwhile\\n")
    ctypes.CDLL(None).perror(b"greeting")
ctypes.CDLL(None).perror(b"afterwards")
"""
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="It needs Linux's files in memory, or glibc.")


@pytest.fixture
def folder(tmp_path):
    need_model()
    space = open_spaces(Config())[1]
    return shutil.copytree(space._cache_folder / "models" / space.embedder.key, tmp_path / "model")


def load(folder):
    return BuiltEmbedder(folder, folder / hub.SEARCH.tokenizer, key="k", views=hub.SEARCH.views)


def one_by_one(embedder):
    return np.stack([embedder.embed_request(text)[0] for text in TEXTS])


def all_at_once(embedder):
    """No thread runs until each has a runner."""
    everyone, run = threading.Barrier(len(TEXTS), timeout=60), Runner.run

    def together(*arguments):
        everyone.wait()
        return run(*arguments)

    with patch.object(Runner, "run", together), ThreadPoolExecutor(len(TEXTS)) as pool:
        return np.stack([views for views, _ in pool.map(embedder.embed_request, TEXTS)])


def maps_of_weights():
    """The inode of each."""
    lines = Path("/proc/self/maps").read_text().splitlines()
    return [line.split()[4] for line in lines if "reach-weights" in line]


def copies_of_weights():
    return sum("reach-weights" in os.path.realpath(each) for each in Path("/proc/self/fd").glob("*"))


def test_threads_run_at_once_and_get_what_each_would_alone(folder):
    embedder = load(folder)
    assert np.array_equal(all_at_once(embedder), one_by_one(embedder))


@on_linux
@pytest.mark.parametrize("then", [lambda e: e.embed(TEXTS), lambda e: [one_by_one(e), one_by_one(e)]])
def test_runners_share_their_weights_and_spare_ones_go_after_a_rush(folder, then):
    others = set(maps_of_weights())
    embedder = load(folder)
    [own] = set(maps_of_weights()) - others
    all_at_once(embedder)
    assert maps_of_weights().count(own) == len(TEXTS)
    then(embedder)
    assert maps_of_weights().count(own) == 1


@on_linux
def test_the_cache_may_be_deleted_under_a_running_model(folder):
    embedder = load(folder)
    before = one_by_one(embedder)
    shutil.rmtree(folder)
    assert np.array_equal(all_at_once(embedder), before)


@pytest.mark.parametrize(
    "damage", [lambda _: b"", lambda data: data[: len(data) // 2], lambda data: b"\xff" * 64 + data[64:]]
)
def test_packed_weights_that_do_not_fit_are_packed_again_and_the_file_is_left_alone(folder, damage):
    before = one_by_one(load(folder))
    (folder / PACKED).write_bytes(damaged := damage((folder / PACKED).read_bytes()))
    assert np.array_equal(all_at_once(load(folder)), before)
    assert (folder / PACKED).read_bytes() == damaged


@pytest.mark.parametrize("damage", [lambda _: b"not a model", lambda data: data[: len(data) // 2]])
def test_a_damaged_graph_names_its_folder_and_leaves_no_weights_in_memory(folder, damage):
    copies = copies_of_weights()
    (folder / GRAPH).write_bytes(damage((folder / GRAPH).read_bytes()))
    with pytest.raises(ReachError, match=f"(?s){folder}.*delete that folder"):
        load(folder)
    assert copies_of_weights() == copies


def test_a_processor_without_avx_is_refused_before_any_download(tmp_path):
    with patch.dict(hub.__cpu_features__, SSE2=True, AVX=False), pytest.raises(ReachError, match="x86-64-v3"):
        hub.built(hub.SEARCH, tmp_path)
    assert not [*tmp_path.iterdir()]


@on_linux
def test_a_first_selection_prints_nothing_and_imports_nothing_slow_that_it_does_not_use(tmp_path):
    need_model()
    done = subprocess.run(
        [sys.executable, "-c", FIRST_SELECTION], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout.strip(), done.stderr) == (0, "", "")


@on_linux
def test_only_what_c_prints_while_a_runner_loads_is_hidden():
    done = subprocess.run([sys.executable, "-c", C_SPEAKS], capture_output=True, text=True)
    assert [line.partition(":")[0] for line in done.stderr.splitlines()] == ["meanwhile", "afterwards"]


@on_linux
def test_a_forked_process_and_its_parent_each_read_their_own_words(folder):
    assert subprocess.run([sys.executable, "-c", FORKED, folder]).returncode == 0


def test_with_no_files_in_memory_and_the_cache_deleted_threads_take_turns(folder):
    with patch.object(runners, "glibc", return_value=None):
        embedder = load(folder)
    before = one_by_one(embedder)
    assert np.array_equal(all_at_once(embedder), before)
    embedder.embed(TEXTS)
    (folder / GRAPH).unlink()
    with ThreadPoolExecutor(len(TEXTS)) as pool:
        after = [views for views, _ in pool.map(embedder.embed_request, TEXTS * 5)]
    assert np.array_equal(after, np.concatenate([before] * 5))

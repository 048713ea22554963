import asyncio
import json
import os
import shutil
import subprocess
import sys
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest.mock import patch

import numpy as np
import pytest
from pydantic import ValidationError

from agent_reach.config.root import Config
from agent_reach.model.errors import ReachError
from agent_reach.selection import readers
from agent_reach.selection.embedders import hub
from agent_reach.selection.selector import Selector
from agent_reach.selection.spaces import Space, open_spaces
from tests.support.ranking import THRESHOLD, best, catalogue_of, need_model, rank

PUBLISHED = "Xenova/all-MiniLM-L6-v2"
SHOP = {"track": ("Track a parcel.", "where is my parcel"), "weather": "Current weather in a city."}


class Embeddings(BaseHTTPRequestHandler):
    """Embeds by hashing words, and answers in reverse order. It has no models to download."""

    def do_POST(self):
        texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
        self.server.open.wait()
        self.server.texts += texts
        if self.path != "/v1/embeddings" or self.headers["Authorization"] != "Bearer secret-key":
            return self.send_error(401)
        places = ([zlib.crc32(word.encode()) % 512 for word in text.lower().split()] for text in texts)
        data = [
            {"index": n, "embedding": np.bincount(p, minlength=512).tolist()} for n, p in enumerate(places)
        ]
        self.send_response(200)
        self.end_headers()
        return self.wfile.write(self.server.answer or json.dumps({"data": data[::-1]}).encode())

    def do_HEAD(self):
        self.send_error(403)

    def log_message(self, *_):
        pass


@pytest.fixture
def endpoint():
    with ThreadingHTTPServer(("127.0.0.1", 0), Embeddings) as server:
        server.texts, server.answer, server.open = [], None, threading.Event()
        server.open.set()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.open.set()
        server.shutdown()


@pytest.fixture
async def make_selector(endpoint, tmp_path):
    made = []

    def make(**changes):
        remote = {"name": "m", "base_url": f"{endpoint.url}/v1", "api_key": "secret-key", "cache": "cache"}
        made.append(Selector(Config(root=tmp_path, embedder=remote | changes)))
        return made[-1]

    yield make
    for selector in made:
        await selector.aclose()


async def test_each_text_is_embedded_once_whatever_arrives_together_changes_or_restarts(
    endpoint, make_selector
):
    selector, shop = make_selector(), catalogue_of(SHOP)
    assert endpoint.texts == []
    first = await asyncio.gather(*(rank(selector, shop, f"parcel {n}") for n in range(8)))
    assert {ranking.matches[0].name for ranking in first} == {"track"}
    assert len(endpoint.texts) == len(set(endpoint.texts))

    endpoint.texts.clear()
    changed = catalogue_of(SHOP | {"weather": "Tomorrow's tides."})
    assert (await best(selector, changed, "tides")).name == "weather"
    assert endpoint.texts == ["weather: Tomorrow's tides.", "tides"]

    endpoint.texts.clear()
    assert await rank(make_selector(), shop, "parcel 0") == first[0]
    assert endpoint.texts == ["parcel 0"]


async def test_a_learned_example_is_embedded_once_and_never_stored(endpoint, make_selector):
    selector, shop = make_selector(), catalogue_of(SHOP)
    for examples in (["my secret one"], ["my secret one", "my secret two"]):
        selector.teach("t1", {"weather": examples})
        await rank(selector, shop, "hello")
    assert endpoint.texts.count("my secret one") == 1

    restarted = make_selector()
    restarted.teach("t1", {"weather": ["my secret one"]})
    await rank(restarted, shop, "hello")
    assert endpoint.texts.count("my secret one") == 2


async def test_a_caller_who_gives_up_does_not_stop_the_indexing_for_others(endpoint, make_selector):
    selector, shop = make_selector(), catalogue_of(SHOP)
    endpoint.open.clear()
    impatient, patient = (asyncio.create_task(best(selector, shop, "my parcel")) for _ in range(2))
    await asyncio.sleep(0)
    impatient.cancel()
    await asyncio.wait([impatient])
    endpoint.open.set()
    assert (await patient).name == "track"


async def test_a_refusing_endpoint_is_an_error_that_names_the_settings_and_not_the_key(make_selector):
    with pytest.raises(ReachError, match=r"answered 401.*api_key") as raised:
        await rank(make_selector(api_key="wrong-key"), catalogue_of(SHOP), "parcel")
    assert "wrong-key" not in str(raised.value)


@pytest.mark.parametrize("answer", [b"<html>", b'{"data": []}', b"[]"])
async def test_indexing_that_failed_is_tried_again(endpoint, make_selector, answer):
    selector, shop = make_selector(), catalogue_of(SHOP)
    endpoint.answer = answer
    with pytest.raises(ReachError, match="one embedding for each text"):
        await rank(selector, shop, "parcel")
    endpoint.answer = None
    assert (await best(selector, shop, "parcel")).name == "track"


async def test_a_damaged_vector_cache_costs_time_and_nothing_else(make_selector, tmp_path, caplog):
    shop = catalogue_of(SHOP)
    before = await rank(make_selector(), shop, "parcel")
    [file] = (tmp_path / "cache" / "vectors").iterdir()
    file.write_bytes(b"not a database" * 100)
    assert await rank(make_selector(), shop, "parcel") == before
    assert str(file) in caplog.text


def test_a_model_that_cannot_be_downloaded_names_the_three_ways_out(endpoint, tmp_path):
    script = (
        "from agent_reach.config.root import Config\n"
        "from agent_reach.selection.spaces import open_spaces\n"
        "open_spaces(Config())[0].embedder"
    )
    empty = {"HF_ENDPOINT": endpoint.url, "HF_HUB_CACHE": str(tmp_path), "REACH_CACHE_DIR": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | empty, capture_output=True, text=True
    )
    last = done.stderr.strip().splitlines()[-1]
    assert "ReachError" in last
    assert all(remedy in last for remedy in ("HF_ENDPOINT", "local folder", "embedder: lexical"))


async def test_a_published_model_ranks_from_the_hub_or_from_a_folder(tmp_path):
    need_model(PUBLISHED)
    from huggingface_hub import hf_hub_download

    (tmp_path / "model").mkdir()
    for file in ("onnx/model.onnx", "tokenizer.json"):
        shutil.copy(hf_hub_download(PUBLISHED, file, local_files_only=True), tmp_path / "model")
    for name in (PUBLISHED, "model"):
        selector = Selector(Config(root=tmp_path, embedder={"name": name, "cache": "cache"}))
        assert (await best(selector, catalogue_of(SHOP), "is it going to rain")).name == "weather"
        assert (await best(selector, catalogue_of(SHOP), "where's my package")).probability > THRESHOLD
        assert (await best(selector, catalogue_of(SHOP), "I want my coffee black")).probability < THRESHOLD
        await selector.aclose()


@pytest.mark.parametrize(
    ("files", "message"), [((), "embedder.file"), (("model.onnx",), "could not be loaded")]
)
def test_a_folder_without_a_usable_model_says_so(tmp_path, files, message):
    for file in files:
        (tmp_path / file).write_text("not a model")
    with pytest.raises(ReachError, match=message):
        open_spaces(Config(embedder=str(tmp_path)))[0].request("parcel")


def test_the_graph_built_here_agrees_with_the_published_one_and_ignores_its_batch(tmp_path):
    need_model(PUBLISHED)
    texts = ["where is my parcel", "Convert 100 dollars to yen at today's rate, and round it. " * 3]
    same = hub.Checkpoint(
        "sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
    )
    built = hub.built(same, tmp_path)
    [published] = open_spaces(Config(embedder=PUBLISHED))
    together = built.embed(texts)
    assert (together[:, 0] * published.embedder.embed(texts)[:, 0]).sum(axis=1).min() > 0.98
    assert np.array_equal(together[0], built.embed(texts[:1])[0])


def test_the_english_model_gives_the_similarities_that_its_makers_publish():
    need_model()
    texts = ["The weather is lovely today.", "It's so sunny outside!", "He drove to the stadium."]
    topics = open_spaces(Config())[2].embedder.embed(texts)[:, 0]
    assert (topics @ topics.T)[np.triu_indices(3, 1)] == pytest.approx([0.6817, 0.0492, 0.0421], abs=0.025)


def test_the_search_model_gives_the_similarities_of_its_original_weights():
    need_model()
    texts = ["where is my parcel", "查询订单物流进度", "Current weather in a city."]
    firsts = open_spaces(Config())[1].embedder.embed(texts)[:, 0]
    # From the checkpoint in float32, run by the transformers library.
    assert (firsts @ firsts.T)[np.triu_indices(3, 1)] == pytest.approx([0.624, 0.5557, 0.4427], abs=0.01)


@pytest.mark.parametrize(
    ("said", "read"),
    [
        ("Please open the file a.txt, then 'plan-a'?", "open file a.txt then plan-a"),
        ("is 3*4*(2+1) an even number?", "is 3 4 2+1 even number"),
    ],
)
def test_the_english_model_is_spared_articles_unless_there_are_examples(said, read):
    assert readers.ENGLISH.prune(said, False) == read
    assert readers.ENGLISH.prune(said, True) == said


async def test_an_english_request_to_an_english_catalogue_runs_one_model():
    need_model()
    selector = Selector(Config())
    await best(selector, catalogue_of(SHOP), "hello")
    with patch.object(Space, "request", autospec=True, side_effect=Space.request) as asked:
        await best(selector, catalogue_of(SHOP), "where is the parcel")
    await selector.aclose()
    assert [call.args[0].reader for call in asked.call_args_list] == [readers.ENGLISH]


@pytest.mark.parametrize(
    ("description", "loaded"), [("Track a parcel.", hub.ENGLISH), ("查询包裹位置", hub.CHINESE)]
)
async def test_no_model_is_loaded_for_a_language_that_the_catalogue_lacks(description, loaded):
    need_model()
    selector = Selector(Config())
    selector.teach("t1", {"track": ["is it here yet", "东西到了没有"]})
    with patch.object(hub, "built", wraps=hub.built) as built:
        for utterance in ("where is my parcel", "我的快递到哪了"):
            assert (await best(selector, catalogue_of({"track": description}), utterance)).probability > 0.3
    await selector.aclose()
    assert {call.args[0] for call in built.call_args_list} == {hub.MULTILINGUAL, hub.SEARCH, loaded}


@pytest.mark.parametrize("written", [{"base_url": "http://127.0.0.1/v1"}, {"name": "m", "api_key": "k"}])
def test_half_a_configuration_is_refused(written):
    with pytest.raises(ValidationError, match="beside"):
        Config(embedder=written)

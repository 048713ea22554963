import subprocess
import sys

import pytest

from agent_reach.selection.tokens import count_tokens

TEXTS = ["", "where is my parcel", "我的快递到哪了 📦", '{"order_no":"O-1024"}', "<|endoftext|>"]


def test_counts_are_those_of_the_public_encoder():
    script = (
        "import bpe_openai\n"
        "encode = bpe_openai.get_encoding('o200k_base').encode_ordinary\n"
        f"print([len(encode(text)) for text in {TEXTS!a}])"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout.strip() == str([count_tokens(text) for text in TEXTS])


def test_half_a_surrogate_pair_is_counted():
    assert count_tokens("cut \ud83d") == count_tokens("cut ?")


def test_a_long_text_is_counted_whole():
    assert count_tokens(" parcel" * 300_000) == pytest.approx(300_000, rel=0.001)


@pytest.mark.skipif(sys.platform != "linux", reason="Only there are pages given back.")
def test_the_counter_does_not_keep_the_data_that_its_tables_were_built_from():
    script = (
        "import psutil\n"
        "from agent_reach.selection.tokens import count_tokens\n"
        "assert count_tokens('where is my parcel') == 4\n"
        "print(*(each.rss >> 20 for each in psutil.Process().memory_maps() if 'bpe_openai' in each.path))"
    )
    assert int(subprocess.check_output([sys.executable, "-c", script])) < 10

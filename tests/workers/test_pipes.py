from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from agent_reach.executors.workers.pipes import Lines

LINES = st.lists(st.integers(0, 900).map(lambda size: (b"0123456789" * 90)[:size]), max_size=5)


@given(LINES, st.sets(st.integers(0, 4000), max_size=8))
def test_lines_are_the_same_however_the_stream_is_cut(lines, cuts):
    stream, seen = b"".join(line + b"\n" for line in lines), []
    splitter = Lines(600, seen.append, lambda *ends: seen.append(ends))
    for start, end in pairwise(sorted({0, len(stream), *cuts})):
        splitter.feed(stream[start:end])
    assert seen == [line if len(line) <= 600 else (line[:256], line[-256:]) for line in lines]

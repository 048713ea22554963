from benchmarks.context import measure
from examples.retail.tasks import Retail


async def test_every_task_ends_right_on_a_third_of_the_tokens(shared, tmp_path):
    shared("data/bfcl")
    counts = await measure(Retail(shared("data/tau_retail")), tmp_path / "state.db")
    assert counts["tasks right"] == counts["tasks"] == 114
    assert counts["tokens"] <= counts["plain tokens"] / 3
    assert counts["values in view"] >= 0.95 * counts["values needed"] > 0

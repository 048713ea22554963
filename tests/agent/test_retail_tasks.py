from benchmarks.context import measure
from examples.retail.tasks import Retail


async def test_every_task_ends_right_on_a_third_of_the_tokens(shared, tmp_path):
    shared("data/bfcl")
    counts = await measure(Retail(shared("data/tau_retail")), tmp_path / "state.db")
    assert counts["tasks right"] == counts["tasks"] == 114
    assert counts["tokens"] <= counts["plain tokens"] / 3
    assert counts["values in view"] >= 0.95 * counts["values needed"] > 0


async def test_needed_values_stay_in_view_when_every_old_result_is_compacted(shared, tmp_path):
    shared("data/bfcl")
    retail = Retail(shared("data/tau_retail"))
    retail.tasks = sorted(retail.tasks, key=lambda task: len(task.actions))[-10:]
    counts = await measure(retail, tmp_path / "state.db", compaction_tokens=1)
    assert counts["tasks right"] == 10 and counts["tasks compacted"] > 0
    assert counts["values in view"] >= 0.95 * counts["values needed"] > 0

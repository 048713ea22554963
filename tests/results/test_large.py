import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_reach.model.json import dumps, loads
from agent_reach.model.shaping import Hiding
from agent_reach.results import echoes, parsing
from agent_reach.results.hiding import Hider

JSON = st.recursive(
    st.none() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=7) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=25,
)


@given(JSON)
def test_reading_and_writing_in_steps_changes_nothing(value):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parsing, "STEP_BYTES", 20)
        patch.setattr(parsing, "_STEP_ITEMS", 2)
        assert parsing.dumps_in_steps(value) == dumps(value)
        assert parsing.loads_in_steps(dumps(value)) == value


@pytest.mark.parametrize(
    "note", ["phone: 555", "phone=555", "<phone>555</phone>", "phone：555", "phone,a\n555,b"]
)
def test_every_way_to_name_a_field_is_seen_in_a_rows_text(note):
    assert "555" not in dumps(Hider(Hiding(hide=("phone",))).value([{"note": note}]))


def test_very_many_hidden_values_are_all_sought_in_a_few_passes(monkeypatch):
    monkeypatch.setattr(echoes, "_SOUGHT_AT_ONCE", 3)
    phones = [str(13812345000 + n) for n in range(101)]
    assert len(list(echoes._automata(phones))) == 4
    shown = Hider(Hiding(hide=("phone",))).value([{"phone": each, "note": f"Ring {each}"} for each in phones])
    assert "1381" not in dumps(shown)


@pytest.mark.parametrize("wrap", [lambda rows: rows, lambda rows: {"rows": rows}, dumps])
async def test_the_rest_of_a_long_list_is_kept_without_its_hidden_field(make_reach, wrap):
    reach = await make_reach(roles={"clerk": {"allow": "*", "hide": ["phone"]}})
    rows = [{"n": n, "phone": "13812345678"} for n in range(1200)]
    reach.register({"name": "rows", "access_level": "read"}, lambda: wrap(rows))
    session = reach.session("u1", role="clerk")
    handle = (await session.call("rows")).handle
    page = await session.call("read_result", {"handle": handle, "query": "(rows || @)[-1]"})
    assert loads(page.text) == {"result": {"n": 1199}}

import re

from hypothesis import given
from hypothesis import strategies as st

from agent_reach.formats.names import ExportNames
from agent_reach.model.capability import RESERVED_NAMES, Capability
from agent_reach.model.catalogue import Catalogue

SAFE = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,59}")
NAMES = st.text("ab._-1 é库", min_size=1, max_size=6) | st.text(min_size=1, max_size=90)


def names_for(registered):
    return ExportNames(Catalogue({name: Capability(name=name) for name in registered}))


def test_names_stay_readable():
    names = names_for(["get_user", "order.track", "café.menu", "erp." + "q" * 70 + ".cancel", "3d.print"])
    assert names.exported("get_user") == "get_user"
    assert names.exported("order.track") == "order__track"
    assert names.exported("café.menu").startswith("cafe_menu_")
    assert names.exported("3d.print").startswith("tool_3d_print_")
    assert re.fullmatch(r"erp_q+_q+_cancel_\w{8}", names.exported("erp." + "q" * 70 + ".cancel"))


def test_no_capability_takes_a_reserved_name():
    names = names_for(["read.result", "find tools"])
    assert all(names.exported(name) == name and names.registered(name) is None for name in RESERVED_NAMES)


def test_a_registered_name_is_never_the_exported_name_of_another():
    marked = names_for(["库存"]).exported("库存")
    names = names_for(["a.b", "a__b", "库存", marked])
    assert names.registered("a__b") == "a__b"
    assert names.registered(marked) == marked
    assert names.registered(names.exported("a.b")) == "a.b"
    assert names.registered(names.exported("库存")) == "库存"


@given(st.lists(NAMES, unique=True))
def test_names_are_safe_reversible_and_independent_of_order(registered):
    names, backwards = names_for(registered), names_for(registered[::-1])
    for name in registered:
        assert SAFE.fullmatch(names.exported(name))
        assert names.registered(names.exported(name)) == name
        assert backwards.exported(name) == names.exported(name)


@given(st.lists(NAMES.filter(lambda name: "__" not in name), unique=True))
def test_a_name_does_not_move_when_others_come_and_go(registered):
    together = names_for(registered)
    for name in registered:
        assert together.exported(name) == names_for([name]).exported(name)


async def test_long_chinese_and_look_alike_names_each_call_their_own_tool(make_reach):
    registered = [
        f"erp.cn.{name}" for name in ("q" * 70 + "_a", "q" * 70 + "_b", "查询库存", "stock.get", "stock_get")
    ]
    starts = []
    for order in (registered, registered[::-1]):
        reach = await make_reach()
        for name in order:
            reach.register({"name": name, "access_level": "read"}, lambda name=name: name)
        session = reach.session(user="u1", allow=["*"])
        tools = await session.select("stock", limit=5)
        exported = dict(zip(tools.names, tools.export("anthropic"), strict=False))
        starts.append({name: tool["name"] for name, tool in exported.items()})
        for name in registered:
            assert SAFE.fullmatch(exported[name]["name"])
            assert (await session.call(exported[name]["name"], {})).data == name
        assert "查询库存" in exported["erp.cn.查询库存"]["description"]
    assert starts[0] == starts[1]

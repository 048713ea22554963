import pytest

from agent_reach.model.capability import Capability
from agent_reach.model.catalogue import Catalogue
from agent_reach.selection.values import fitness, says, takes, without_long_values
from tests.support.ranking import THRESHOLD, best, catalogue_of, rank


@pytest.mark.parametrize(
    ("field", "utterance"),
    [
        ({"type": "string", "format": "date"}, "sales report for 2026-12-01"),
        ({"type": "string", "format": "date"}, "sales report 12月1日"),
        ({"anyOf": [{"type": "integer"}, {"type": "null"}]}, "sales report, the best 20"),
    ],
)
async def test_a_value_chooses_the_tool_that_can_take_it(selector, field, utterance):
    fields = {"a": {"type": "string"}, "b": field}
    tools = {
        name: Capability(name=name, description="Sales report.", parameters={"properties": {"x": each}})
        for name, each in fields.items()
    }
    assert (await best(selector, Catalogue(tools), utterance)).name == "b"


@pytest.mark.parametrize(
    ("name", "utterance"),
    [
        ("url", "check www.example.org"),
        ("filePath", "check notes.txt"),
        ("city", "check in Oslo"),
        ("金额", "check 20元"),
    ],
)
async def test_a_value_chooses_the_tool_with_a_field_named_for_its_kind(selector, name, utterance):
    tools = {
        tool: Capability(name=tool, description="Check it.", parameters={"properties": {field: {}}})
        for tool, field in (("a", "item"), ("b", name))
    }
    said = says(utterance)
    assert sum(fitness(said, takes(tools["b"].parameters))) > sum(fitness(said, takes(tools["a"].parameters)))
    assert (await best(selector, Catalogue(tools), utterance)).name == "b"


def test_a_value_that_is_left_out_does_not_count_against_a_tool():
    needy = {"properties": {"count": {"type": "integer"}, "day": {"format": "date"}}, "required": ["count"]}
    said = says("where is my parcel")
    assert fitness(said, takes(needy)) == fitness(said, takes({}))


async def look_alikes(selector, utterance, field=(), **third):
    """The first three require a number."""

    def tool(name, required=("count",), field=(), **more):
        schema = {"properties": {"count": {"type": "integer", **dict(field)}}, "required": [*required]}
        return Capability(name=name, description="Sales report.", parameters=schema, **more)

    tools = [tool("k1"), tool("k2"), tool("k3", field=field, **third), tool("k4", required=())]
    return (await rank(selector, Catalogue({each.name: each for each in tools}), utterance)).matches


async def test_from_the_third_place_a_tool_falls_back_for_a_number_that_is_not_given(lexical):
    matches = await look_alikes(lexical, "sales report")
    assert [match.name for match in matches] == ["k1", "k2", "k4", "k3"]
    assert [match.probability for match in matches] == pytest.approx([matches[0].probability] * 4)


@pytest.mark.parametrize(
    ("said", "third"),
    [
        *((number, {}) for number in ("20", "twelve", "Forty", "三张", "3x4")),
        ("", {"bind": {"count": "user"}}),
        ("", {"required_context": "count"}),
        ("", {"field": {"default": 5}}),
    ],
)
async def test_it_keeps_its_place_if_the_number_is_spelled_out_or_comes_from_elsewhere(lexical, said, third):
    assert (await look_alikes(lexical, f"sales report {said}", **third))[2].name == "k3"


@pytest.mark.parametrize(
    ("name", "utterance", "fits"),
    [
        ("year", "查2024年的销量", True),
        ("title", "搜索《三体》", True),
        ("file", "打开a.pdf文件", True),
        ("profile", "open a.pdf", False),
        ("capacity", "a hall in Oslo", False),
        ("city", "有什么区别", False),
        ("url", "write to li@corp.com", False),
    ],
)
def test_a_kind_of_value_is_told_from_its_lookalikes(name, utterance, fits):
    assert bool(says(utterance).others & takes({"properties": {name: {}}}).others) is fits


def test_fields_that_the_request_does_not_fill_take_nothing_from_one_that_it_does():
    dated, said = {"date": {}}, says("orders from 2024-05-01")
    filters = {name: {} for name in ("status", "sort", "page", "carrier")}
    assert fitness(said, takes({"properties": dated | filters})) == fitness(
        said, takes({"properties": dated})
    )


async def test_many_optional_filters_do_not_put_the_right_tool_behind(selector):
    filters = {name: {} for name in ("status", "sort", "page", "size", "lang", "carrier", "channel")}
    tools = {
        name: Capability(name=name, description=description, parameters={"properties": {"date": {}} | more})
        for name, description, more in (
            ("order.search", "Search orders.", filters),
            ("refund.search", "Search refunds of orders.", {}),
        )
    }
    assert (await best(selector, Catalogue(tools), "find orders from 2024-05-01")).name == "order.search"


def test_a_number_fits_an_identifier_that_is_typed_as_text():
    as_text, as_number = ({"properties": {"orderNo": {"type": kind}}} for kind in ("string", "integer"))
    said = says("order 5512")
    assert fitness(said, takes(as_text)) == fitness(said, takes(as_number)) > fitness(said, takes({}))


async def test_the_form_of_an_example_alone_stays_below_the_threshold(selector):
    shop = catalogue_of({"track": ("", "where is my parcel"), "refund": ("", "I want my money back")})
    assert (await best(selector, shop, "where is my cat")).probability < THRESHOLD
    assert (await best(selector, shop, "where is the parcel")).probability > THRESHOLD


@pytest.mark.parametrize(
    ("request_", "read"),
    [
        ("open https://a.example/weather?x=1 now", "open url now"),
        ("打开https://a.example/x看看", "打开url看看"),
        ("mail li.wei+1@corp.example.cn by 2024-03-05T10:00:00Z", "mail email by date"),
        ("the mean of [1, 2.5, -3] in 3fa9c1", "the mean of numbers in id"),
        ("a decade of 150000 beef [sic]", "a decade of 150000 beef [sic]"),
    ],
)
def test_a_model_reads_a_long_value_as_its_kind(request_, read):
    assert without_long_values(request_) == read

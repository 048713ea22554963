import asyncio
import math
import sys
import threading

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent_reach.config.root import Config
from agent_reach.model.capability import Capability
from agent_reach.model.catalogue import Catalogue
from agent_reach.model.route import Route
from agent_reach.selection.considerate import considerately
from agent_reach.selection.evidence import SIGNALS, gather
from agent_reach.selection.indexer import Indexer
from agent_reach.selection.profiles import Profile
from agent_reach.selection.request import read_request
from agent_reach.selection.selector import Selector
from tests.support.needs import shared_rows
from tests.support.ranking import THRESHOLD, best, catalogue_of, need_model, rank

SHOP = {
    "order.track": ("Track a parcel: where it is now and when it will arrive.", "我的快递到哪了"),
    "refund.create": ("Refund an order.", "I want my money back"),
    "weather.get": "Current weather in a city.",
    "stock.check": "查询商品的库存数量",
}


async def test_chinese_and_full_width_requests_find_their_tool(selector):
    shop = catalogue_of({"track": "查询订单物流进度", "refund": "申请订单退款", "stock": "查询SKU库存"})
    requests = ["帮我看下物流到哪了", "我要退款", "ｓｋｕ还有吗"]
    assert [(await best(selector, shop, text)).name for text in requests] == ["track", "refund", "stock"]


@pytest.mark.parametrize("as_examples", [True, False])
@pytest.mark.parametrize("utterance", ["I want my coffee black", "", "?!", "给我讲个笑话"])
async def test_a_request_for_none_of_them_stays_below_the_threshold(selector, utterance, as_examples):
    wordings = {"refund": "I want my money back", "track": "where is my parcel"}
    shop = catalogue_of({name: ("", text) if as_examples else text for name, text in wordings.items()})
    ranking = await rank(selector, shop, utterance)
    assert {match.name for match in ranking.matches} == {"refund", "track"}
    assert ranking.matches[0].probability < THRESHOLD


@pytest.mark.parametrize("alone", [True, False])
@pytest.mark.parametrize(
    ("utterance", "name"),
    [
        ("where is my parcel", "order.track"),
        ("我的快递到哪了", "order.track"),
        ("refund order O-1024", "refund.create"),
        ("what's the weather in Paris", "weather.get"),
        ("查一下这个商品的库存", "stock.check"),
    ],
)
async def test_a_plain_match_passes_the_threshold(selector, utterance, name, alone):
    match = await best(selector, catalogue_of({name: SHOP[name]} if alone else SHOP), utterance)
    assert match.name == name
    assert match.probability > THRESHOLD


async def test_meaning_is_matched_across_languages_and_without_shared_words(default):
    shop = catalogue_of(SHOP)
    assert (await best(default, shop, "明天上海会下雨吗")).name == "weather.get"
    assert (await best(default, shop, "is it going to rain")).name == "weather.get"
    assert (
        await best(default, shop, "how many units of this product are in the inventory")
    ).name == "stock.check"


async def test_names_stems_and_parameters_are_matched(lexical):
    colour = {"properties": {"paint": {"type": "object", "properties": {"shade": {"enum": ["turquoise"]}}}}}
    capabilities = {
        "getInvoicePDF": Capability(name="getInvoicePDF"),
        "b": Capability(name="b", description="Cancels a booking."),
        "c": Capability(name="c", parameters=colour),
    }
    shop = Catalogue(capabilities)
    requests = ["my invoices", "cancelling booked things", "make it turquoise"]
    assert [(await best(lexical, shop, text)).name for text in requests] == list(capabilities)


@pytest.mark.parametrize(
    ("description", "utterance"),
    [
        ("Where a parcel is now. Not for refunds.", "refunds"),
        ("Where a parcel is now. Do not use this for refunds.", "refunds"),
        ("查询包裹位置。不用于退款。", "退款"),
        ("查询包裹位置，不适用于退款", "退款"),
    ],
)
async def test_what_a_tool_is_not_for_does_not_attract_requests(lexical, description, utterance):
    shop = catalogue_of({"track": description})
    match = await best(lexical, shop, utterance, explain=True)
    assert match.reasons == ("shares no telling word",)
    assert match.probability < THRESHOLD


async def test_everyday_chinese_finds_a_formal_description(lexical):
    shop = catalogue_of({"a": "查询账户余额", "b": "查询员工薪资", "c": "查询航班动态"})
    match = await best(lexical, shop, "工资啥时候发", explain=True)
    assert match.name == "b"
    assert "everyday wording for: 薪资" in match.reasons


async def test_an_order_number_does_not_change_the_ranking(selector):
    shop = catalogue_of(SHOP)
    assert await rank(selector, shop, "快递到哪了 O-1024") == await rank(selector, shop, "快递到哪了")


async def test_only_permitted_tools_are_ranked_however_many_others_match(lexical):
    shop = catalogue_of({f"track{n}": "Track a parcel" for n in range(100)} | {"weather": "The weather"})
    ranking = await rank(lexical, shop, "track a parcel", among=frozenset({"weather"}))
    assert [match.name for match in ranking.matches] == ["weather"]
    assert (await rank(lexical, shop, "track a parcel", among=frozenset())).matches == ()


async def test_the_second_of_two_needs_is_offered_among_the_likes_of_the_first(lexical):
    forecasts = {f"forecast{n}": "Hourly weather forecast and rain radar." for n in range(6)}
    others = {f"report{n}": "Unrelated figures." for n in range(200)}
    catalogue = catalogue_of(forecasts | others | {"desk": "Reserve an umbrella or a bicycle."})
    for second, rest in (
        (", and reserve an umbrella", ["desk", "forecast2"]),
        ("", ["forecast2", "forecast3"]),
    ):
        ranking = await rank(lexical, catalogue, f"hourly weather forecast and rain radar{second}")
        assert [match.name for match in ranking.matches[:4]] == ["forecast0", "forecast1", *rest]
        assert ranking.offer == 6 + bool(second)


async def test_a_second_need_in_chinese_is_among_the_first_five(selector):
    cities = ["北京", "上海", "广州", "深圳", "成都", "杭州", "西安", "武汉"]
    forecasts = {f"forecast{n}": f"查询{city}及周边的天气预报和降雨情况" for n, city in enumerate(cities)}
    others = {f"report{n}": f"导出第{n}季的财务报表" for n in range(60)}
    catalogue = catalogue_of(forecasts | others | {"desk": "预订会议室"})
    ranking = await rank(
        selector, catalogue, "查一下北京明天的天气预报和降雨情况，另外帮我订个会议室", limit=5
    )
    assert {"forecast0", "desk"} <= {match.name for match in ranking.matches}


def signal(tools, utterance, name):
    """One signal of each tool, under the default models."""
    need_model()
    index = Indexer(Config(), threading.Event()).build(catalogue_of(tools), {}, [], by_intent=False)
    evidence = gather(index, read_request(index, utterance), np.arange(len(tools)), limit=1)
    values = evidence.signals[:, SIGNALS.index(name)]
    return {entry.profile.name: value for entry, value in zip(evidence.entries, values, strict=True)}


@pytest.mark.parametrize("name", ["answer_pull", "wording_pull", "words_pull"])
@pytest.mark.parametrize(
    ("chatty", "plain", "utterance"),
    [
        ("Need ideas for your trip, shop or family? Just ask and I can help!", "Rotates TLS keys.", "hello"),
        ("想知道下周该怎么安排、预算多少？告诉我，帮你想办法", "轮换证书密钥", "你好啊"),
    ],
)
def test_a_description_that_is_near_any_request_is_marked_down(chatty, plain, utterance, name):
    marks = signal({"a": chatty, "b": plain}, utterance, name)
    assert marks["a"] < marks["b"]


def test_examples_of_one_tool_speak_for_others_on_its_subject():
    tools = {
        "alarm.set": ("Set an alarm.", "wake me at seven", "get me up early tomorrow"),
        "alarm.remove": ("Remove an alarm.", "scrap that one"),
        "invoice.send": ("Send an invoice.", "bill the client"),
        "recipe.find": ("Find a recipe.", "what can I cook"),
    }
    gains = signal(tools, "don't wake me tomorrow", "kin_vote")
    assert max(gains, key=gains.get) == "alarm.remove"


@pytest.mark.parametrize(
    ("parameters", "clauses"),
    [
        ({}, ["Trip Helper", "Book flights", "compare 4.5-star hotels", "rent cars"]),
        ({"properties": {"city": {}}}, []),
    ],
)
def test_only_a_bare_description_is_read_clause_by_clause(parameters, clauses):
    description = "Book flights, compare 4.5-star hotels, and rent cars. Not for trains."
    assert Profile("TripHelper", description, parameters, (), (), ()).clauses() == clauses


async def test_a_limit_is_filled_with_no_cut_off(lexical):
    shop = catalogue_of({f"tool{n}": f"Does thing {n}" for n in range(100)})
    for limit, expected in [(1, 1), (70, 70), (500, 100)]:
        matches = (await rank(lexical, shop, "", limit=limit)).matches
        assert len({match.name for match in matches}) == len(matches) == expected


async def test_more_is_offered_when_the_match_is_unclear(selector):
    shop = catalogue_of(SHOP | {f"report{n}": f"Sales report for region {n}." for n in range(30)})
    assert 5 <= (await rank(selector, shop, "Track my parcel, when will it arrive?")).offer <= 8
    assert (await rank(selector, shop, "a sales report")).offer > 20


async def test_the_paths_of_a_route_are_one_intent_that_its_aliases_find(selector):
    loans = {"v1.query": "Look up a loan balance.", "v2.query": "Look up a loan balance."}
    route = Route(intent="check_loan", aliases=["how much do I still owe"], primary_paths=list(loans))
    shop = catalogue_of(SHOP | loans, [route])

    apart = await best(selector, shop, "look up my loan balance")
    assert apart.name in loans
    assert apart.probability < THRESHOLD
    assert (await best(selector, shop, "how much do I owe")).name in loans
    for utterance in ("look up my loan balance", "how much do I owe"):
        ranking = await rank(selector, shop, utterance, by_intent=True)
        assert {match.name for match in ranking.matches} == {"check_loan", *SHOP}
        assert ranking.matches[0].name == "check_loan"
        assert ranking.matches[0].probability > THRESHOLD

    for among, offered in [({"v2.query"}, "check_loan"), ({"weather.get"}, "weather.get")]:
        ranking = await rank(selector, shop, "my loan", among=frozenset(among), by_intent=True)
        assert [match.name for match in ranking.matches] == [offered]


async def test_learned_examples_count_like_the_manifests_for_that_tenant_until_erased(selector):
    shop, utterance = catalogue_of(SHOP), "run the zebra routine"
    before = await rank(selector, shop, utterance)
    written = catalogue_of(SHOP | {"weather.get": (SHOP["weather.get"], "do the zebra routine")})
    as_written = await rank(selector, written, utterance)

    selector.teach("t1", {"weather.get": ["do the zebra routine"], "gone": ["no such tool"]})
    taught = await rank(selector, shop, utterance)
    assert taught.matches[0].name == "weather.get"
    assert [(m.name, pytest.approx(m.probability, abs=1e-4)) for m in as_written.matches] == [
        (m.name, m.probability) for m in taught.matches
    ]
    assert await rank(selector, shop, utterance, tenant="t2") == before
    assert "zebra" not in str(await rank(selector, shop, utterance, explain=True))

    selector.teach("t1", {})
    assert await rank(selector, shop, utterance) == before


async def test_reasons_name_the_words_the_meaning_and_the_example(default):
    shop = catalogue_of(SHOP)
    words, meaning, example = (await best(default, shop, "快递到哪了", explain=True)).reasons
    assert words == "shares the words: 快递到"
    assert "close in meaning" in meaning
    assert example == 'nearest example: "我的快递到哪了"'
    assert (await best(default, shop, "快递到哪了")).reasons == ()


async def test_a_question_after_a_very_long_paste_is_still_read(selector):
    utterance = "lorem ipsum " * 500_000 + "what is the current weather in this city"
    assert (await best(selector, catalogue_of(SHOP), utterance)).name == "weather.get"


async def test_tools_that_are_easily_confused_are_paired(selector):
    twins = {
        "ticket.open": "Open a support ticket for a customer.",
        "ticket.new": "Open a new support ticket for a customer.",
    }
    [(first, second, likeness)] = await selector.similar(catalogue_of(SHOP | twins))
    assert {first, second} == set(twins)
    assert 0.7 <= likeness <= 1


async def test_real_requests_find_their_tool_without_examples(lexical):
    tools = shared_rows("data/bfcl/tools.jsonl")
    fields = ("name", "description", "parameters")
    shop = Catalogue({tool["name"]: Capability(**{key: tool[key] for key in fields}) for tool in tools})
    among, found = frozenset(shop.capabilities), 0
    for query in shared_rows("data/bfcl/queries.jsonl")[-200:]:
        ranking = await rank(lexical, shop, query["query"], among=among, limit=5)
        found += any(match.name in query["gold"] for match in ranking.matches)
    assert found >= 170


any_text = st.text(st.characters(), max_size=30) | st.sampled_from(["退款", "refund my order", "\ud800"])
described = st.text(max_size=30) | st.sampled_from(["退款", "refund my order"])


@pytest.mark.parametrize("embedder", ["lexical", None])
@settings(max_examples=30)
@given(st.lists(st.lists(described, min_size=1, max_size=3), min_size=1, max_size=4), any_text)
def test_any_text_gives_ordered_probabilities_that_sum_to_at_most_one(embedder, tools, utterance):
    if embedder is None:
        need_model()

    async def ranked():
        selector = Selector(Config(embedder=embedder))
        try:
            shop = catalogue_of({"_" * (n + 1): tuple(texts) for n, texts in enumerate(tools)})
            return await rank(selector, shop, utterance, explain=True), await selector.similar(shop)
        finally:
            await selector.aclose()

    ranking, pairs = asyncio.run(ranked())
    probabilities = [match.probability for match in ranking.matches]
    assert len(probabilities) == len(tools)
    assert probabilities == sorted(probabilities, reverse=True)
    assert probabilities[-1] >= 0
    assert sum(probabilities) <= 1 + 1e-9
    assert all(math.isfinite(match.score) for match in ranking.matches)
    assert all(0 <= likeness <= 1 for *_, likeness in pairs)


def test_the_host_programs_switch_interval_is_put_back():
    usual = sys.getswitchinterval()
    with considerately():
        with considerately():
            pass
        assert sys.getswitchinterval() < usual
    assert sys.getswitchinterval() == usual


async def test_a_run_of_candidates_with_no_word_among_them_is_ranked(selector):
    # The second name begins a new segment of the index, which leaves the first alone in its own.
    ranking = await rank(
        selector, catalogue_of({"_": ".", "track2060": "Track a parcel."}), "track my parcel"
    )
    assert [match.name for match in ranking.matches] == ["track2060", "_"]

"""Which model reads a request, and in what stretches."""

import pytest

from agent_reach.selection.readers import ENGLISH, SEARCH


@pytest.mark.parametrize(
    ("request_text", "english"),
    [
        ("refund order 12", True),
        ("MIT licence", True),
        ("Book me a flight from LA to El Paso", True),
        ("I'd like to see the invoice for Måns Öström", True),
        ("Las Vegas to Los Angeles, 9am ET", True),
        ("I need to 租一辆车 for the weekend, can you help", False),
        ("Quiero saber el estado de mi pedido", False),
        ("Bitte zeig mir den Status meiner Bestellung", False),
        ("Tolong cek pesanan saya", False),
        ("Где мой заказ?", False),
        ("我的 order 到哪了", False),
    ],
)
def test_the_english_model_hears_only_english(request_text, english):
    assert ENGLISH.hears(request_text) is english


@pytest.mark.parametrize(
    ("request_text", "clauses"),
    [
        (
            "帮我订一间会议室,预算1,200元以内。好的\n下周三上午用",
            ["帮我订一间会议室", "预算1,200元以内", "下周三上午用"],
        ),
        ("帮我订一间会议室,3点提醒我去开会", ["帮我订一间会议室", "3点提醒我去开会"]),
        ("帮我订一间会议室,谢谢", []),
        ("Book a room, for six people.", []),
    ],
)
def test_a_chinese_request_is_also_read_clause_by_clause(request_text, clauses):
    assert SEARCH.clauses(request_text) == clauses


def test_of_many_clauses_the_first_and_last_are_read():
    clauses = [f"这是第{n}句话" for n in range(300)]
    assert SEARCH.clauses("。".join(clauses)) == clauses[:5] + clauses[-5:]

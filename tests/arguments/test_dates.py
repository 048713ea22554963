from datetime import date, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_reach.arguments.dates import find_dates, read_date

DAY, MOMENT = {"type": "string", "format": "date"}, {"type": "string", "format": "date-time"}
NOW = datetime(2027, 1, 15, 12, tzinfo=ZoneInfo("Asia/Shanghai"))  # A Friday.

READINGS = {
    "2026-12-01": "2026/12/1|2026.12.01|2026-12-1|20261201|２０２６／１２／１|2026年12月1日"
    "|二〇二六年十二月一日"
    "|去年12月1号|2026 年 12 月 1 日|上个月1号|1 December 2026"
    "|Dec. 1st, 2026|the 1st of december 2026|1-Dec-2026",
    "2026-12-01 2027-12-01": "12月1日|十二月一号|12月1|Dec 1|1 December",
    "2027-01-15": "今天|Today|1月15日|周五|this Friday|本周五|15号|15/01/2027|1/15/2027|1/15",
    "2027-01-14": "昨天|yesterday|1天前|a day ago|last Thursday|这周四",
    "2027-01-18": "大后天|三天后|in 3 days|下周一|下个星期一|next Monday",
    "2027-01-20": "下周三|下礼拜三",
    "2027-01-12": "3天前|大前天|three days ago",
    "2027-01-08": "last Friday|上周五|一周前|1 week ago",
    "2027-01-31": "下下周日|今年一月三十一日",
    "2026-11-15": "两个月前|2 months ago",
    "2027-01-16 2027-01-23": "next Saturday",
    "2027-01-13 2027-01-20": "周三|Wednesday",
    "2026-04-03 2026-03-04": "03/04/2026|3.4.2026",
    "2028-02-29 2024-02-29": "2月29日|Feb 29",
    "2026-12-01T15:30:00+08:00": "2026年12月1日 下午3点半|2026/12/1 15:30"
    "|Dec 1, 2026 at 3:30 pm|去年12月1日15时30分",
    "2027-01-16T00:00:00+08:00": "今晚12点|明天凌晨0点|tomorrow 12am|今天24点|12小时后",
    "2027-01-15T12:00:00+08:00": "今天中午12点|today at 12 p.m.|now",
    "2027-01-16T03:15:00+08:00 2027-01-16T15:15:00+08:00": "明天3点一刻",
    "": "2月30日|2027/2/29|2026年13月1日|31/31/2026|0000/1/1|下个月30号"
    "|今天25点|今天上午15点|today 13:61|0/0",
}


@pytest.mark.parametrize(("wanted", "texts"), READINGS.items())
def test_ways_of_writing_a_date(wanted, texts):
    for text in texts.split("|"):
        assert " ".join(each.isoformat() for each in read_date(text, NOW).candidates) == wanted, text


def test_what_is_not_wholly_a_date_is_not_read():
    for text in (
        "",
        "soon",
        "下周",
        "12月",
        "2026",
        "昨天到今天",
        "不是昨天",
        "1/2/26",
        "一百二十天前",
        "today 3pm PST",
    ):
        assert read_date(text, NOW) is None, text


def test_times_that_a_change_of_clocks_skips_or_repeats():
    now = NOW.astimezone(ZoneInfo("America/New_York"))
    assert read_date("2027/3/14 2:30", now).candidates == ()
    assert [each.isoformat()[-6:] for each in read_date("2027/11/7 1:30", now).candidates] == [
        "-04:00",
        "-05:00",
    ]


@pytest.mark.parametrize(
    ("sentence", "mentions"),
    [
        ("查一下１２月１日到昨天下午3点的订单", ["１２月１日", "昨天下午3点"]),
        ("大后天发，下周三到", ["大后天", "下周三"]),
        (
            "Orders from Dec 1, 2026 until the day before yesterday.",
            ["Dec 1, 2026", "the day before yesterday"],
        ),
        ("订单 20261201 和 S-2027-01-02 在5号仓库，版本 1.2.2026.7", []),
        ("一百二十天前，统一周期", []),
        ("明天一点也不急", ["明天"]),
        ("以后天气好了再说，目前天天下雨", []),
    ],
)
def test_dates_are_found_in_a_sentence(sentence, mentions):
    assert [sentence[each.start : each.end] for each in find_dates(sentence, NOW)] == mentions


def test_a_preference_settles_the_year():
    assert find_dates("12月1日的账单", NOW, "past")[0].candidates == (date(2026, 12, 1),)
    assert find_dates("订12月1日的票", NOW, "future")[0].candidates == (date(2027, 12, 1),)


@given(st.dates(date(1000, 1, 1)))
def test_any_full_date_is_read_back(day):
    for text in (f"{day.year}年{day.month}月{day.day}日", f"{day.day} {day:%B %Y}", f"{day:%Y/%m/%d}"):
        assert read_date(text, NOW).candidates == (day,)


@given(
    st.lists(st.sampled_from([*"0129/-:. 年月日号点半十两〇周天前后下", "9999", "Feb", "pm", "明天", "ago"]))
)
def test_mentions_never_overlap(pieces):
    mentions = find_dates("".join(pieces), NOW)
    edges = [edge for mention in mentions for edge in (mention.start, mention.end)]
    assert edges == sorted(edges)


async def test_iso_values_pass_as_they_are(tool):
    book = tool({"day": DAY, "at": MOMENT}, access_level="write")
    for at in ("2026-12-01T10:00:00", "2026-12-01 10:00", "2026-12-01T10:00:00.5Z", "2026-12-01"):
        assert await book.gets({"day": "2026-12-01", "at": at}) == {"day": "2026-12-01", "at": at}


async def test_a_date_is_repaired_in_the_configured_zone(tool, make_reach, clock):
    sent = {"day": "昨天", "at": "今天下午3点半", "note": "昨天"}
    properties = {"day": {"anyOf": [DAY, {"type": "null"}]}, "at": MOMENT, "note": {"type": "string"}}
    assert await tool(properties).gets(sent) == sent | {
        "day": "2027-01-14",
        "at": "2027-01-15T15:30:00+08:00",
    }
    west = await make_reach(state="west.db", clock=clock, timezone="America/Los_Angeles")
    received = await tool(properties, on=west).gets(sent)
    assert received == sent | {"day": "2027-01-13", "at": "2027-01-14T15:30:00-08:00"}


async def test_without_a_year_a_read_takes_the_nearest_and_a_write_asks(tool):
    result = await tool({"day": DAY}).call({"day": "12月1日"})
    assert result.repairs == ('day: read "12月1日" as "2026-12-01", the nearest such date.',)
    assert '"2026-12-01", "2027-12-01"' in await tool({"day": DAY}, access_level="write").refuses(
        {"day": "Dec 1"}
    )
    book = tool({"day": DAY | {"x-prefer": "future"}}, access_level="write")
    assert await book.gets({"day": "12月1日"}) == {"day": "2027-12-01"}


async def test_a_day_where_a_time_is_wanted(tool):
    assert await tool({"at": MOMENT}).gets({"at": "昨天"}) == {"at": "2027-01-14T00:00:00+08:00"}
    assert "no time of day" in await tool({"at": MOMENT}, access_level="write").refuses({"at": "明天"})


async def test_doubtful_and_impossible_dates_are_refused(tool):
    report = tool({"day": DAY | {"x-prefer": "past"}})
    assert '"2026-04-03", "2026-03-04"' in await report.refuses({"day": "03/04/2026"})
    assert "no such date" in await report.refuses({"day": "2027-02-29"})
    assert "YYYY-MM-DD" in await report.refuses({"day": "soon"})


async def test_a_schemas_own_way_of_writing_dates_is_respected(tool):
    american = DAY | {"pattern": r"^\d\d/\d\d/\d{4}$"}
    report = tool({"us": american, "iso": DAY | {"pattern": r"^\d{4}-\d\d-\d\d$"}})
    assert await report.gets({"us": "03/04/2026", "iso": "昨天"}) == {"us": "03/04/2026", "iso": "2027-01-14"}
    await report.refuses({"iso": "2027-02-30"})

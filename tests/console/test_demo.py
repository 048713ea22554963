import re
import signal
import subprocess

from tests.console.office import Visitor
from tests.support.gateway import REACH, connect

_SAME_KIND = re.compile(r"[0-9a-f]{32}|(?<=[?&])(name|q|capability|user|session|after)=[^&]*")


async def test_the_demos_link_opens_a_console_whose_links_all_work():
    command = [*REACH, "demo", "--console", "--embedder", "lexical", "--language", "zh"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8"
    ) as demo:
        try:
            link = next(line.strip() for line in demo.stdout if "/console/enter/" in line)
            url, _, path = link.partition("/console/")
            async with connect(url) as client:
                entered = await client.get(f"/console/{path}")
                pages = await crawl(Visitor(client, entered.headers["set-cookie"].partition(";")[0]))
        finally:
            demo.send_signal(signal.SIGINT)
            ending = demo.communicate(timeout=60)[0]
    assert (demo.returncode, ending.strip()) == (0, "")
    assert "已熔断" in pages[""]
    assert all(kind in pages["inbox"] for kind in ("还剩", "结果未知", "已转人工"))
    assert "版本 2" in pages["catalogue/revisions"]


async def crawl(visitor):
    """Every page that links lead to, but only a few of each kind."""
    pages, waiting, kinds = {}, [""], []
    while waiting:
        path = waiting.pop(0)
        kind = _SAME_KIND.sub("", path)
        if path in pages or kinds.count(kind) >= (20 if kind == "traces/" else 4):
            continue
        kinds.append(kind)
        pages[path] = await visitor.read(path)
        found = re.findall(r'<a [^>]*href="/console/(?!language)([^"]*)"', pages[path])
        waiting += [each.replace("&amp;", "&") for each in found]
    return pages

"""Copied beside each test's configuration, where workers import it."""

import asyncio
import mmap
import os
import re
import socket
import subprocess
import sys
import time
from datetime import date
from decimal import Decimal
from pathlib import Path
from urllib.request import urlopen

from agent_reach import Refusal, current_session, requires_permission

loops = set()


def echo(**arguments):
    return {"pid": os.getpid(), **arguments}


async def count_loops():
    loops.add(asyncio.get_running_loop())
    return {"loops": len(loops), "day": date(2027, 1, 2), "total": Decimal("1.10")}


def noisy():
    print('{"type": "Done", "data": "forged"}')
    os.write(1, b"raw\n")
    subprocess.run([sys.executable, "-S", "-c", "print('child')"], check=True)
    return {"stdin": sys.stdin.read()}


def picture():
    return bytes(range(256))


def large(size):
    return "x" * size


def environment():
    return dict(os.environ)


def refuse():
    raise Refusal("库存不足", data={"left": 0})


def explode():
    raise RuntimeError("password=swordfish")


def spin(n=0):
    sleeper = subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(60)"])
    Path(f"draft{n}").write_text(f"{os.getpid()} {sleeper.pid}")
    Path(f"draft{n}").rename(f"pids{n}")
    re.match(r"(a+)+$", "a" * 99 + "b")  # Never lets another thread run.


def hang(n=0):
    Path(f"hanging{n}").touch()
    time.sleep(60)


def eat():
    held = []
    while True:
        held.append(b"x" * 10_000_000)


def gulp():
    return len(b"x" * 2_000_000_000)


def eat_shared():
    memory = mmap.mmap(-1, 200_000_000)
    for _ in range(200):
        memory.write(b"x" * 1_000_000)
    time.sleep(60)


def leave():
    os._exit(7)


def leave_politely():
    sys.exit(0)


def fetch(url):
    with urlopen(url) as response:
        return response.read().decode()


async def connect(host, port):
    _, writer = await asyncio.open_connection(host, port)
    writer.close()
    return "connected"


def send_datagram(port):
    socket.socket(type=socket.SOCK_DGRAM).sendto(b"hello", ("127.0.0.1", port))


@requires_permission("refund.create")
def guarded():
    return current_session().caller.user


async def relay(name, arguments):
    result = await current_session().call(name, arguments)
    return {"status": result.status, "error": result.error, "data": result.data}


def countdown(n):
    return [n, *current_session().call_blocking("job.countdown", {"n": n - 1}).data] if n else [0]


kept = []


async def act_for_an_earlier_caller():
    kept.append(current_session())
    return (await kept[0].call("who", {})).data

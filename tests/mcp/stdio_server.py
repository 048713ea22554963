"""A stdio server of the old protocol, written without the SDK so that it can misbehave.

It acts on plan.json in its folder, and logs its starts and every message to log.jsonl.
"""

import json
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

writing = threading.Lock()
cancelled = set()


def plan():
    return json.loads(Path("plan.json").read_text(encoding="utf-8"))


def log(entry):
    with writing, Path("log.jsonl").open("a", encoding="utf-8") as file:
        file.write(json.dumps(entry) + "\n")


def send(**message):
    with writing:
        print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def call(request, name, arguments):
    if arguments.get("exit"):
        os._exit(3)
    time.sleep(arguments.get("sleep_s", 0))
    if request in cancelled:
        return
    if arguments.get("announce"):
        send(method="notifications/tools/list_changed")
    if "error" in arguments:
        send(id=request, error=arguments["error"])
        return
    told = {"tool": name, "pid": os.getpid(), "arguments": arguments}
    if arguments.get("environment"):
        told = dict(os.environ)
    text = "x" * arguments["size"] if "size" in arguments else json.dumps(told)
    send(id=request, result=arguments.get("result", {"content": [{"type": "text", "text": text}]}))


def answer(request, method, params):
    if method == "initialize":
        info = {"name": "mock", "version": "1"}
        send(id=request, result={"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": info})
    elif plan().get("silent"):
        return
    elif method == "tools/list":
        send(id=request, result=plan()["pages"][params.get("cursor", "first")])
    elif method == "tools/call":
        threading.Thread(
            target=call, args=(request, params["name"], params["arguments"]), daemon=True
        ).start()
    elif plan().get("on_unknown") == "exit":
        sys.exit(1)
    elif plan().get("on_unknown") != "ignore":
        send(id=request, error={"code": -32601, "message": "Method not found"})


def main():
    sleeper = [sys.executable, "-S", "-c", "import time; time.sleep(60)"]
    children = [subprocess.Popen(sleeper, start_new_session=apart) for apart in plan().get("children", ())]
    log({"method": "start", "pids": [os.getpid(), *(child.pid for child in children)]})
    print("Mock server ready", flush=True)
    print("a line for the operator", file=sys.stderr, flush=True)
    for line in sys.stdin.buffer:
        message = json.loads(line)
        log(message)
        if "id" in message:
            answer(message["id"], message["method"], message.get("params", {}))
        elif message["method"] == "notifications/cancelled":
            cancelled.add(message["params"]["requestId"])
    if plan().get("lingers"):
        time.sleep(60)


main()

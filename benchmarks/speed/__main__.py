"""Runs the product and its peers in turn, for several rounds. Linux only.

A shared machine's speed drifts by a third within minutes, so a side is compared with its peer in the same
round, and runs next to it. The share is the median of the rounds' shares.
"""

import argparse
import statistics
import sys
from contextlib import ExitStack
from tempfile import TemporaryDirectory

from benchmarks.sets import SHARED
from benchmarks.speed import wire
from benchmarks.speed.peers import python_of, side
from benchmarks.speed.wire import HTTP, NEW, OLD

COMPARISONS = [
    ("Governed read, in process", "read", "FastMCP call_tool", 0.4),
    ("Governed write, 16 callers", "write", "FastMCP call_tool", 2),
    (f"MCP {NEW} to HTTP", f"MCP {NEW}", f"FastMCP from_openapi {NEW}", 0.4),
    (f"MCP {OLD} to HTTP", f"MCP {OLD}", f"FastMCP from_openapi {OLD}", 0.6),
    ("POST /v1/call to HTTP", "POST /v1/call", f"FastMCP from_openapi {NEW}", 0.2),
    (f"MCP {NEW} to MCP", f"MCP relay {NEW}", "FastMCP proxy", 0.6),
    (f"MCP {OLD} to HTTP", f"MCP {OLD}", "ContextForge to HTTP", 0.05),
    ("POST /v1/call to HTTP", "POST /v1/call", "ContextForge to HTTP", 0.05),
    (f"MCP {OLD} to MCP", f"MCP relay {OLD}", "ContextForge to MCP", 0.05),
    ("select, 1,096 tools", "select", "Ratel select", 0.25),
    ("First indexing", "index", "Ratel index", 0.25),
]


def library(rounds):
    fastmcp = python_of("fastmcp")
    for _ in range(rounds):
        yield "read", side(sys.executable, "product", "read")
        yield "FastMCP call_tool", side(fastmcp, "fastmcp_side", "bare")
        yield "write", side(sys.executable, "product", "write")


def gateway(rounds, *, with_contextforge=False):
    with ExitStack() as stack:
        backend, _ = stack.enter_context(wire.backends())
        ours, relay = (stack.enter_context(wire.product(backend, relay=each)) for each in (False, True))
        openapi, proxy = (stack.enter_context(wire.fastmcp(kind, backend)) for kind in ("openapi", "proxy"))
        forge = with_contextforge and stack.enter_context(wire.contextforge(backend))
        for _ in range(rounds):
            yield "POST /v1/call", ours.measure(HTTP, "order", 6400)
            for protocol in (NEW, OLD):
                yield f"FastMCP from_openapi {protocol}", openapi.measure(protocol, "order", 1600)
                yield f"MCP {protocol}", ours.measure(protocol, "order", 3200)
            if forge:
                yield "ContextForge to HTTP", forge.measure(OLD, "order", 160)
                yield "ContextForge to MCP", forge.measure(OLD, "orders-order", 160)
                yield f"MCP relay {OLD}", relay.measure(OLD, "orders__order", 1600)
            yield f"MCP relay {NEW}", relay.measure(NEW, "orders__order", 1600)
            yield "FastMCP proxy", proxy.measure(NEW, "order", 1600)


def selection(rounds):
    """One round, since the peer's indexing takes minutes. It goes first, to keep the two selections close."""
    from huggingface_hub import snapshot_download

    files = ["config.json", "tokenizer*.json", "model.safetensors", "1_Pooling/*"]
    model = snapshot_download("sentence-transformers/all-MiniLM-L6-v2", allow_patterns=files)
    for name, figures in side(python_of("ratel"), "ratel_side", SHARED / "bfcl", model).items():
        yield f"Ratel {name}", figures
    with TemporaryDirectory() as empty:
        env = {"REACH_CACHE_DIR": empty}
        yield from side(sys.executable, "product", "selection", SHARED / "bfcl", env=env).items()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=["library", "gateway", "contextforge", "selection"])
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    only = options.only or ["library", "contextforge", "selection"]
    groups = {"library": library, "gateway": gateway, "selection": selection}
    groups["contextforge"] = lambda rounds: gateway(rounds, with_contextforge=True)
    measured = {}
    for name, figures in (each for group in only for each in groups[group](options.rounds)):
        print(f"{name}: {figures['cpu_ms']:.3f} ms", file=sys.stderr)
        measured.setdefault(name, []).append(figures)
    median = {
        name: sorted(each, key=lambda one: one["cpu_ms"])[len(each) // 2] for name, each in measured.items()
    }
    print("| Work | Beside | Share of its CPU | Rounds | Target |\n|---|---|---|---|---|")
    for work, ours, peer, target in COMPARISONS:
        if ours in measured and peer in measured:
            shares = [a["cpu_ms"] / b["cpu_ms"] for a, b in zip(measured[ours], measured[peer], strict=True)]
            share, spread = statistics.median(shares), f"{min(shares):.3f} to {max(shares):.3f}"
            missed = "" if share <= target else ", **missed**"
            print(f"| {work} | {peer} | {share:.3f}× | {spread} | {target}×{missed} |")
    print("\n| | CPU, ms | A second | p50, ms | p99, ms | MB |\n|---|---|---|---|---|---|")
    figures = "{cpu_ms:.3f} | {per_s:,.0f} | {p50_ms:.2f} | {p99_ms:.2f} | {memory_mb:.0f}"
    for name, each in median.items():
        print(f"| {name} | {figures.format(**each)} |")


main()

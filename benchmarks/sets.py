"""The labelled request sets that accuracy is measured and the ranking is fitted on."""

import os
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import yaml

import agent_reach
from agent_reach import Reach
from agent_reach.model.capability import Capability
from agent_reach.model.catalogue import Catalogue
from benchmarks.speed.timing import rows

HERE = Path(__file__).resolve().parent
SHARED = Path(os.environ.get("REACH_SHARED") or HERE.parents[1] / "shared") / "data"
DEMO = "everyday_zh"
BFCL_MORE = "bfcl_more"
APIS = {
    "discord": "discord.json",
    "harbor": "harbor.yaml",
    "twilio": "twilio_api_v2010.json",
    "kubernetes": "kubernetes.json",
    "gin": "gin_vue_admin.json",
}
SCORED_QUERIES = 600


@dataclass(frozen=True)
class Query:
    text: str
    gold: tuple[str, ...]
    """Empty when no tool fits."""


@dataclass(frozen=True)
class DataSet:
    tools: list[dict]
    scored: list[Query]
    tuning: list[Query]

    def catalogue(self, examples: int) -> Catalogue:
        """Every tool with its first `examples` examples. Those of the public sets are reads."""
        return Catalogue(
            {
                tool["name"]: Capability(
                    name=tool["name"],
                    description=tool["description"],
                    parameters=tool.get("parameters", {}),
                    examples=tool.get("examples", [])[:examples],
                    access_level=tool.get("access_level", "read"),
                )
                for tool in self.tools
            }
        )


def load(name: str) -> DataSet:
    if name == DEMO:
        manifests = Path(agent_reach.__file__).parent / "demo" / "catalogue" / "manifests"
        tools = [t for file in sorted(manifests.glob("*.yaml")) for t in yaml.safe_load(file.read_bytes())]
        return _ours(tools, rows(HERE / "data" / f"{DEMO}.jsonl"))
    if name == BFCL_MORE:
        return DataSet(load("bfcl").tools, [], _queries(rows(HERE / "data" / f"{name}.jsonl")))
    queries = _queries(rows(SHARED / name / "queries.jsonl"))
    ours = HERE / "data" / f"{name}_tuning.jsonl"
    tuning = queries[SCORED_QUERIES:] + (_queries(rows(ours)) if ours.exists() else [])
    return DataSet(rows(SHARED / name / "tools.jsonl"), queries[:SCORED_QUERIES], tuning)


def parts(name: str) -> list[DataSet]:
    """Each with a catalogue of its own. Only `apis_en` and `apis_zh` have several."""
    if family(name) != "apis":
        return [load(name)]
    requests = rows(HERE / "data" / "apis.jsonl")
    requests = [row for row in requests if row["language"] == name.partition("_")[2]]
    by_api = {api: [row for row in requests if row["gold"][0].startswith(f"{api}.")] for api in APIS}
    return [_ours(_imported(api), each) for api, each in by_api.items() if each]


def family(name: str) -> str:
    """Sets of one family have the same tools."""
    return name.partition("_")[0]


@cache
def _imported(api: str) -> list[dict]:
    # Nothing is called, so nothing need listen there.
    source = {"openapi": str(SHARED / "openapi" / APIS[api]), "base_url": "http://127.0.0.1:8000"}
    return [
        {
            "name": name,
            "description": capability.description,
            "parameters": capability.parameters,
            "access_level": capability.access_level,
            "group": re.sub(r"/{[^/]*}", "", capability.endpoint),
        }
        for name, capability in Reach(sources={api: source}).capabilities.items()
    ]


def _ours(tools: list[dict], requests: list[dict]) -> DataSet:
    return DataSet(
        tools, *(_queries([r for r in requests if r["part"] == part]) for part in ("test", "tune"))
    )


def _queries(requests: list[dict]) -> list[Query]:
    return [Query(row["query"], tuple(row["gold"])) for row in requests]

"""Ratel's hybrid search, on all-MiniLM-L6-v2, the smallest model that it can use."""

import sys

from ratel_ai import ExecutableTool, ToolCatalog

from benchmarks.speed.timing import answer, in_process, rows


def tool(name, description, parameters, **_):
    return ExecutableTool(
        id=name, name=name, description=description, input_schema=parameters, output_schema={}, execute=dict
    )


async def selection(folder, model):
    tools, queries = rows(f"{folder}/tools.jsonl"), [row["query"] for row in rows(f"{folder}/queries.jsonl")]
    catalog = ToolCatalog(method="hybrid", embedding={"local": model})
    await catalog.register(tool("warm", "Loads the model.", {}))
    indexing = await in_process(lambda _: catalog.register([tool(**each) for each in tools]), 1, warm_up=0)
    return {
        "index": indexing,
        "select": await in_process(lambda n: catalog.search_async(queries[n], 8), 200, warm_up=10),
    }


if __name__ == "__main__":
    answer(selection(*sys.argv[1:]))

"""Short ways to write small descriptions."""

TEXT, INTEGER = {"type": "string"}, {"type": "integer"}


def api(paths, schemas=None, version="3.0.3", **rest):
    components = {"schemas": schemas or {}} | rest.pop("components", {})
    return {"openapi": version, "info": {"title": "Shop"}, "paths": paths, "components": components} | rest


def swagger(paths, **rest):
    return {"swagger": "2.0", "info": {"title": "Shop"}, "paths": paths} | rest


def operation(name, *parameters, body=None, media_type="application/json", returns=None, **rest):
    built = {"operationId": name, "parameters": list(parameters)} if name else {}
    if body is not None:
        built["requestBody"] = {"content": {media_type: {"schema": body}}}
    if returns is not None:
        built["responses"] = {"200": {"content": {"application/json": {"schema": returns}}}}
    return built | rest


def parameter(name, place="query", schema=TEXT, **rest):
    return {"name": name, "in": place, "schema": schema} | rest


def record(*required, **properties):
    return {"type": "object", "properties": properties} | ({"required": list(required)} if required else {})


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def call(reach, name, arguments=None):
    return reach.session(user="u1", allow=["*"]).call(f"api.{name}", arguments or {})

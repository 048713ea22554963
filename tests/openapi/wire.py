"""Judges a received request against the raw description, with none of the importer's code."""

import json
from email import message_from_bytes, policy
from urllib.parse import parse_qsl, quote, urlsplit

import jsonschema_rs
from openapi_core import Config, OpenAPI
from openapi_core.testing import MockRequest
from werkzeug.datastructures import MultiDict

METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace")
FORM, MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"
CREDENTIALS = {"api_key"}


def as_text(value):
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def pairs_of(name, value, *, explode):
    if not isinstance(value, list):
        return [] if value is None else [(name, as_text(value))]
    return [(name, as_text(item)) for item in value] if explode else [(name, ",".join(map(as_text, value)))]


def parts_of(seen):
    head = f"Content-Type: {seen.headers['Content-Type']}\r\n\r\n".encode()
    parts = message_from_bytes(head + seen.body, policy=policy.HTTP).iter_parts()
    return [(part.get_param("name", header="content-disposition"), part) for part in parts]


def without_empty_enums(node):
    """Discord has two `enum: []`, which no value could satisfy, beside the list that is meant."""
    if isinstance(node, dict):
        return {
            key: without_empty_enums(value) for key, value in node.items() if (key, value) != ("enum", [])
        }
    return list(map(without_empty_enums, node)) if isinstance(node, list) else node


class RawDescription:
    def __init__(self, document):
        self.document = document = without_empty_enums(document)
        self.is_swagger = "swagger" in document
        server = document.get("basePath", "") if self.is_swagger else document["servers"][0]["url"]
        self.base_path = urlsplit(server).path
        self.operations = {
            operation.get("operationId", f"{method.upper()} {path}"): (method, path, item, operation)
            for path, item in document["paths"].items()
            for method, operation in item.items()
            if method in METHODS
        }
        modern = document.get("openapi", "").startswith("3.1")
        self._validator = jsonschema_rs.Draft202012Validator if modern else jsonschema_rs.Draft4Validator
        self._validators = {}

    def follow(self, node):
        while "$ref" in node:
            steps, node = node["$ref"].split("/")[1:], self.document
            for step in steps:
                node = node[step]
        return node

    def check(self, key, arguments, seen, *, full):
        """With `full`, every parameter and field that the description names must have been offered."""
        method, path, item, operation = self.operations[key]
        declared = map(self.follow, item.get("parameters", []) + operation.get("parameters", []))
        parameters = {(p["in"], p["name"]): p for p in declared if p["name"] not in CREDENTIALS}
        left, query = dict(arguments), []
        for (place, name), parameter in parameters.items():
            if place in ("body", "formData"):
                continue
            if place == "query" and ("path", name) in parameters:
                left[name] = left.pop(f"query_{name}", None)
            value = arguments[name] if place == "path" else left.get(name)
            left.pop(name, None)
            if value is None:
                assert not full and not parameter.get("required"), f"{name} is missing"
                continue
            keywords = {k: v for k, v in parameter.items() if k != "required"}
            self.validate(parameter.get("schema", keywords), value)
            if place == "path":
                path = path.replace(f"{{{name}}}", quote(as_text(value), safe=""))
            elif place == "header":
                assert seen.headers[name] == as_text(value)
            else:
                usual = parameter.get("collectionFormat") == "multi" if self.is_swagger else True
                query += pairs_of(name, value, explode=parameter.get("explode", usual))
        assert (seen.method, seen.path) == (method.upper(), self.base_path + path)
        assert sorted(parse_qsl(urlsplit(seen.target).query, keep_blank_values=True)) == sorted(query)
        self._check_body(operation, parameters, left, seen, full)

    def validate(self, schema, value):
        key = json.dumps(schema)
        if key not in self._validators:
            self._validators[key] = self._validator(self._with_targets(schema), validate_formats=False)
        self._validators[key].validate(value)

    def _with_targets(self, schema):
        """Copying the whole description for each schema would be slow."""
        whole, waiting = {"allOf": [schema]}, [schema]
        for node in waiting:
            if isinstance(node, dict) and isinstance(node.get("$ref"), str):
                *steps, last = node["$ref"].split("/")[1:]
                holder, source = whole, self.document
                for step in steps:
                    holder, source = holder.setdefault(step, {}), source[step]
                if last not in holder:
                    waiting.append(holder.setdefault(last, source[last]))
            if isinstance(node, dict | list):
                waiting += node.values() if isinstance(node, dict) else node
        return whole

    def _body(self, operation, parameters):
        if not self.is_swagger:
            body = self.follow(operation.get("requestBody", {}))
            return body.get("content", {}), body.get("required")
        if fields := {name: p for (place, name), p in parameters.items() if place == "formData"}:
            schema = {"properties": {name: {"format": "binary"} for name in fields}}
            return {MULTIPART: {"schema": schema}}, any(p.get("required") for p in fields.values())
        for (place, _), parameter in parameters.items():
            if place == "body":
                offered = operation.get("consumes") or self.document.get("consumes") or ["*/*"]
                return dict.fromkeys(offered, parameter), parameter.get("required")
        return {}, False

    def _check_body(self, operation, parameters, left, seen, full):
        content, required = self._body(operation, parameters)
        if not seen.body and "Content-Type" not in seen.headers:
            assert not left and not required and not (full and content)
            return
        media_type = seen.headers["Content-Type"].partition(";")[0]
        schema = (content.get(media_type) or content["*/*"])["schema"]
        properties = {k: self.follow(v) for k, v in self.follow(schema).get("properties", {}).items()}
        taken = {name for place, name in parameters if place not in ("body", "formData")}
        sent = {
            k.removeprefix("body_") if k.removeprefix("body_") in taken else k: v for k, v in left.items()
        }
        if list(sent) == ["body"] and "body" not in properties:
            sent = sent["body"]
        elif full:
            assert {name for name, field in properties.items() if not field.get("readOnly")} <= set(sent)
        self.validate(schema, sent)
        if media_type.endswith("json"):
            assert seen.json == sent
            return
        if media_type not in (FORM, MULTIPART):
            assert seen.body == sent.encode()
            return
        expected = sorted(
            pair for name, value in sent.items() for pair in pairs_of(name, value, explode=True)
        )
        if media_type == FORM:
            assert sorted(parse_qsl(seen.body.decode(), keep_blank_values=True)) == expected
            return
        parts = parts_of(seen)
        assert sorted((name, part.get_payload(decode=True).decode()) for name, part in parts) == expected
        for name, part in parts:
            assert (part.get_filename() is not None) == ("binary" in properties[name].values())


class CoreValidator:
    """openapi-core, which reads OpenAPI 3 and not Swagger 2."""

    def __init__(self, raw, url):
        def unsecured(node):
            return {key: value for key, value in node.items() if key not in ("security", "servers")}

        paths = {
            path: {
                key: unsecured(value) if key in METHODS else value for key, value in unsecured(item).items()
            }
            for path, item in raw.document["paths"].items()
        }
        document = unsecured(raw.document) | {"servers": [{"url": url + raw.base_path}], "paths": paths}
        self._api = OpenAPI.from_dict(document, config=Config(spec_validator_cls=None))
        self._url = url

    def check(self, seen):
        request = MockRequest(
            self._url,
            seen.method,
            seen.path,
            args=MultiDict(parse_qsl(urlsplit(seen.target).query, keep_blank_values=True)),
            headers=dict(seen.headers),
            data=seen.body,
            content_type=seen.headers.get("Content-Type", ""),
        )
        self._api.validate_request(request)

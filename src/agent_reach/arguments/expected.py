"""A shape in words, for a model that has to correct a value."""

from agent_reach.arguments.faults import clipped, listed, quoted
from agent_reach.arguments.shape import Shape
from agent_reach.model.phrases import Language, Phrase

_MOST_CHARS = 600
_MOST_LEVELS = 3

_ONE_OF = Phrase("one of {values}", "以下之一：{values}")
_OR = Phrase(" or ", " 或 ")
_ANY = Phrase("a value", "一个值")
_ARRAY_OF = Phrase("an array, each item {item}", "数组，每项为{item}")
_OBJECT_WITH = Phrase("an object with {names}", "含 {names} 的对象")
_KINDS = {
    "string": Phrase("a string", "字符串"),
    "integer": Phrase("an integer", "整数"),
    "number": Phrase("a number", "数字"),
    "boolean": Phrase("true or false", "true 或 false"),
    "null": Phrase("null", "null"),
    "array": Phrase("an array", "数组"),
    "object": Phrase("an object", "对象"),
    "date": Phrase("a date as YYYY-MM-DD", "YYYY-MM-DD 格式的日期"),
    "date-time": Phrase("a time as YYYY-MM-DDThh:mm:ss", "YYYY-MM-DDThh:mm:ss 格式的时间"),
}
_BOUNDS = {
    "minimum": Phrase("at least {bound}", "不小于 {bound}"),
    "exclusiveMinimum": Phrase("more than {bound}", "大于 {bound}"),
    "maximum": Phrase("at most {bound}", "不大于 {bound}"),
    "exclusiveMaximum": Phrase("less than {bound}", "小于 {bound}"),
    "multipleOf": Phrase("a multiple of {bound}", "{bound} 的倍数"),
    "minLength": Phrase("at least {bound} characters", "至少 {bound} 个字符"),
    "maxLength": Phrase("at most {bound} characters", "至多 {bound} 个字符"),
    "pattern": Phrase("matching {bound}", "匹配 {bound}"),
    "minItems": Phrase("at least {bound} items", "至少 {bound} 项"),
    "maxItems": Phrase("at most {bound} items", "至多 {bound} 项"),
    "uniqueItems": Phrase("no item twice", "各项不重复"),
    "minProperties": Phrase("at least {bound} fields", "至少 {bound} 个字段"),
    "maxProperties": Phrase("at most {bound} fields", "至多 {bound} 个字段"),
}
_EXCLUSIVE = {"minimum": "exclusiveMinimum", "maximum": "exclusiveMaximum"}

DESCRIBED = frozenset({"type", "enum", "const", "format", *_BOUNDS})
"""The keywords that `expected` puts into words."""


def expected(shape: Shape, language: Language, *, levels: int = _MOST_LEVELS) -> str:
    if values := shape.choices.values:
        return quoted(values[0]) if len(values) == 1 else _ONE_OF(language, values=listed(values, language))
    if shape.branches and levels:
        return _alternatives(shape.branches, language, levels - 1)
    kinds = _OR(language).join(_kind(name, shape, language, levels) for name in shape.types)
    bounds = _bounds(shape, language)
    return (kinds or _ANY(language)) + (f" ({bounds})" if bounds else "")


def _alternatives(branches: list[Shape], language: Language, levels: int) -> str:
    if all(branch.choices.values for branch in branches):
        values = [value for branch in branches for value in branch.choices.values]
        return _ONE_OF(language, values=listed(values, language))
    texts = dict.fromkeys(expected(branch, language, levels=levels) for branch in branches)
    return clipped(_OR(language).join(texts), _MOST_CHARS)


def _kind(name: str, shape: Shape, language: Language, levels: int) -> str:
    if name == "string" and shape.keywords.get("format") in _KINDS:
        return _KINDS[shape.keywords["format"]](language)
    if name == "array" and levels and isinstance(shape.keywords.get("items"), dict):
        return _ARRAY_OF(language, item=expected(shape.item(0), language, levels=levels - 1))
    if name == "object" and shape.required:
        return _OBJECT_WITH(language, names=listed(list(shape.required), language))
    return _KINDS.get(name, _ANY)(language)


def _bounds(shape: Shape, language: Language) -> str:
    stated = {key: shape.keywords[key] for key in _BOUNDS if shape.keywords.get(key, False) is not False}
    for inclusive, exclusive in _EXCLUSIVE.items():
        if stated.get(exclusive) is True:  # As draft 4 writes it.
            stated[exclusive] = stated.pop(inclusive, "")
    return ", ".join(_BOUNDS[key](language, bound=clipped(str(bound), 120)) for key, bound in stated.items())

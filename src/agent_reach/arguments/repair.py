"""One walk over invalid arguments, which mends what has a single meaning and describes the rest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from agent_reach.arguments.choices import nearest
from agent_reach.arguments.expected import DESCRIBED, expected
from agent_reach.arguments.faults import Path, clipped, listed, path_text, quoted
from agent_reach.arguments.readings import Kind, Reading, date_readings, embedded_json, scalar_readings
from agent_reach.arguments.shape import Shape
from agent_reach.config.defaults import Limits
from agent_reach.model.json import Json, JsonObject, digest, dumps
from agent_reach.model.phrases import Language, Phrase

_MOST_FAULTS = 50
# The walk runs on the event loop, and a schema's unions can multiply it.
_MOST_VALUES_SEEN = 100_000
_MOST_VALUES_MENDED = 5_000

_WRONG = Phrase("{path}: expected {expected}, but got {value}.", "{path}：应为{expected}，实际是 {value}。")
_MISSING = Phrase("{path}: is required; expected {expected}.", "{path}：缺少必填项，应为{expected}。")
_UNKNOWN = Phrase("{path}: there is no such name.", "{path}：没有这个参数。")
_NAMES = Phrase(" The names are {names}.", "可用的名称：{names}。")
_SUGGESTION = Phrase(" Did you mean {value}?", "是否想用 {value}？")
_AMBIGUOUS = Phrase(
    "{path}: {value} could mean any of {meanings}. Send the one that is meant.",
    "{path}：{value} 有多种理解：{meanings}。请明确是哪一个。",
)
_NO_SUCH_DATE = Phrase(
    "{path}: there is no such date or time as {value}.", "{path}：{value} 这个日期或时间不存在。"
)
_NO_TIME = Phrase(
    "{path}: {value} gives no time of day. Send one, such as {example}.",
    "{path}：{value} 没有具体时间，请写明，例如 {example}。",
)
_RULE = Phrase("{path}: breaks the schema's rule {rule}.", "{path}：不符合参数定义中的规则 {rule}。")
_SEVERAL_FORMS = Phrase(
    "{path}: fits more than one of its alternative forms; send the fields of only one.",
    "{path}：同时符合多种互斥的形式，请只按其中一种填写。",
)
_TOO_MUCH = Phrase(
    "{path}: is invalid, and too large to repair. Send values of exactly the types in the schema.",
    "{path}：不合法，且数据过多无法自动修正。请严格按参数定义的类型发送。",
)
_OTHERWISE = Phrase(" Or else: ", " 或者：")


@dataclass(frozen=True, slots=True)
class Repair:
    path: Path
    kind: Kind
    sent: Json = None
    value: Json = None


@dataclass(slots=True)
class Mended:
    """A value after the walk. It is valid exactly when there are no faults."""

    value: Json
    repairs: list[Repair] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)

    def take(self, part: "Mended") -> Json:
        self.repairs += part.repairs
        self.faults += part.faults
        return part.value


class _TooMuch(Exception):
    pass


class Mender:
    """Serves one call, and never changes the value that it is given."""

    def __init__(
        self, *, language: Language, limits: Limits, now: Callable[[], datetime], is_write: bool
    ) -> None:
        self._language = language
        self._limits = limits
        self._now = now
        self._is_write = is_write
        self._seen = 0
        self._mended = 0
        self._last_invalid: Path = ()

    def mend(self, arguments: JsonObject, shape: Shape) -> Mended:
        try:
            return self._value(arguments, shape, ())
        except (_TooMuch, RecursionError):
            # Not the validator's own error: it holds every branch of every union, doubling with depth.
            return self._fault(arguments, _TOO_MUCH, self._last_invalid[:1])

    def unknown(self, names: Sequence[str], known: Sequence[str], path: Path = ()) -> list[str]:
        """The faults for names that an object may not have. The last lists those that it may."""
        faults = [
            _UNKNOWN(self._language, path=path_text((*path, name))) + self._suggestion(nearest(name, known))
            for name in names[:_MOST_FAULTS]
        ]
        if faults and known:
            faults[-1] += _NAMES(self._language, names=listed(known, self._language))
        return faults

    def missing(self, path: Path, shape: Shape) -> str:
        return _MISSING(self._language, path=path_text(path), expected=expected(shape, self._language))

    def _value(self, value: Json, shape: Shape, path: Path) -> Mended:
        self._seen += 1
        if self._seen > _MOST_VALUES_SEEN or self._mended > _MOST_VALUES_MENDED:
            raise _TooMuch
        if shape.accepts(value):
            return Mended(value)
        self._mended += 1
        self._last_invalid = path
        if shape.branches:
            return self._union(value, shape, path)
        if not isinstance(value, dict | list):
            return self._scalar(value, shape, path)
        if not shape.has_type_of(value):
            return self._wrong(value, shape, path)
        mended = (
            self._object(value, shape, path) if isinstance(value, dict) else self._array(value, shape, path)
        )
        if not mended.faults and not shape.accepts(mended.value):
            mended.take(self._wrong(mended.value, shape, path))
        return mended

    def _object(self, value: JsonObject, shape: Shape, path: Path) -> Mended:
        mended = Mended({})
        unknown = []
        for name, item in value.items():
            child = shape.field(name)
            if child.forbidden:
                unknown.append(name)
                mended.value[name] = item
            elif item is None and name not in shape.required and not child.accepts(None):
                mended.repairs.append(Repair((*path, name), Kind.NULL))
            elif len(mended.faults) < _MOST_FAULTS:
                mended.value[name] = mended.take(self._value(item, child, (*path, name)))
            else:
                mended.value[name] = item
        mended.faults += self.unknown(unknown, list(shape.properties), path)
        mended.faults += [
            self.missing((*path, name), shape.field(name)) for name in shape.required if name not in value
        ]
        return mended

    def _array(self, value: list[Json], shape: Shape, path: Path) -> Mended:
        mended = Mended(list(value))
        for index, item in enumerate(value):
            if len(mended.faults) >= _MOST_FAULTS:
                break
            mended.value[index] = mended.take(self._value(item, shape.item(index), (*path, index)))
        return mended

    def _union(self, value: Json, shape: Shape, path: Path) -> Mended:
        # Where an object's tag names its branch, the others must not claim it by recasting its fields.
        branches = [branch for branch in shape.branches if not _tag_excludes(value, branch)] or shape.branches
        tries = [(branch, self._value(value, branch, path)) for branch in branches]
        valid = {digest(mended.value): mended for _, mended in tries if not mended.faults}
        if len(valid) == 1:
            return next(iter(valid.values()))
        if valid:
            return self._ambiguous(value, [mended.value for mended in valid.values()], path)
        fitting = [mended for branch, mended in tries if branch.has_type_of(mended.value)]
        if len(fitting) == 1 or (fitting and isinstance(fitting[0].value, dict | list)):
            return self._closest(fitting)
        return self._wrong(value, shape, path)

    def _closest(self, tries: list[Mended]) -> Mended:
        """The faults of the branch that was most nearly met, or of each that was equally so."""
        fewest = min(len(mended.faults) for mended in tries)
        closest = [mended for mended in tries if len(mended.faults) == fewest]
        if len(closest) > 1:
            alternatives = dict.fromkeys(" ".join(mended.faults) for mended in closest)
            closest[0].faults = [clipped(_OTHERWISE(self._language).join(alternatives), 800)]
        return closest[0]

    def _scalar(self, value: Json, shape: Shape, path: Path) -> Mended:
        readings = [reading for reading in scalar_readings(value, shape) if shape.accepts(reading.value)]
        if readings or not isinstance(value, str):
            return self._chosen(value, readings, shape, path)
        if shape.date_format:
            dates = date_readings(value, shape, self._now(), may_guess=not self._is_write)
            if dates is not None:
                return self._date(value, dates, shape, path)
        inner = embedded_json(value, self._limits) if len(path) < self._limits.argument_depth else None
        if inner is None or not shape.has_type_of(inner):
            return self._wrong(value, shape, path)
        mended = self._value(inner, shape, path)
        mended.repairs.insert(0, Repair(path, Kind.JSON_TEXT))
        return mended

    def _date(self, value: str, dates: list[Reading], shape: Shape, path: Path) -> Mended:
        if not dates:
            return self._fault(value, _NO_SUCH_DATE, path)
        if len(dates) > 1:
            return self._ambiguous(value, [reading.value for reading in dates], path)
        if self._is_write and dates[0].kind is Kind.START_OF_DAY:
            return self._fault(value, _NO_TIME, path, example=quoted(dates[0].value))
        return self._chosen(value, dates if shape.accepts(dates[0].value) else [], shape, path)

    def _chosen(self, value: Json, readings: list[Reading], shape: Shape, path: Path) -> Mended:
        meanings = {dumps(reading.value): reading.value for reading in readings}
        if len(meanings) > 1:
            return self._ambiguous(value, list(meanings.values()), path)
        if not readings:
            return self._wrong(value, shape, path)
        return Mended(readings[0].value, [Repair(path, readings[0].kind, value, readings[0].value)])

    def _ambiguous(self, value: Json, meanings: list[Json], path: Path) -> Mended:
        return self._fault(value, _AMBIGUOUS, path, meanings=listed(meanings, self._language))

    def _wrong(self, value: Json, shape: Shape, path: Path) -> Mended:
        error = None if shape.branches or not shape.has_type_of(value) else shape.first_error(value)
        if error is None or shape.forbidden or (error.kind.name in DESCRIBED and not error.instance_path):
            mended = self._fault(value, _WRONG, path, expected=expected(shape, self._language))
            if isinstance(value, str):
                near = (each.choices.near(value) for each in shape.branches or [shape] if each.choices.values)
                mended.faults[0] += self._suggestion(next(filter(None, near), None))
            return mended
        # A condition across fields, such as `if`, `not` or `dependentRequired`.
        path, detail = (*path, *error.instance_path), error.kind.as_dict()
        if error.kind.name == "required":
            return Mended(
                value, faults=[self.missing((*path, detail["property"]), shape.field(detail["property"]))]
            )
        if error.kind.name == "oneOf":
            return self._fault(value, _SEVERAL_FORMS, path)
        stated = [each for each in detail.values() if isinstance(each, str | int | float | dict)]
        return self._fault(value, _RULE, path, rule=" ".join([error.kind.name, *map(quoted, stated)]))

    def _suggestion(self, near: Json) -> str:
        return "" if near is None else _SUGGESTION(self._language, value=quoted(near))

    def _fault(self, value: Json, phrase: Phrase, path: Path, **fields: str) -> Mended:
        return Mended(
            value, faults=[phrase(self._language, path=path_text(path), value=quoted(value), **fields)]
        )


def _tag_excludes(value: Json, branch: Shape) -> bool:
    """Whether a field with one allowed value, such as `type: card`, rules this branch out."""
    if not isinstance(value, dict):
        return False
    tags = ((value[name], branch.field(name).choices) for name in branch.properties if name in value)
    return any(
        len(choices.values) == 1
        and sent is not None
        and sent not in choices.values
        and not choices.meanings(sent)
        for sent, choices in tags
    )

"""Setting the parameters that belong to the session, which a model may repeat but never choose."""

from dataclasses import dataclass

from agent_reach.arguments.faults import BadArguments, path_text
from agent_reach.arguments.readings import exact_number
from agent_reach.arguments.shape import Shape
from agent_reach.model.caller import Caller
from agent_reach.model.json import Json, JsonObject, plain
from agent_reach.model.phrases import Phrase

_NOT_YOURS = Phrase(
    "{name} is set from the signed-in session and cannot be anyone else's. Call again without it; "
    "other people's data is not available here.",
    "{name} 由当前登录身份决定，不能指定为他人。请去掉该参数后重新调用；这里无法访问他人的数据。",
)
_NO_IDENTITY = Phrase(
    "This tool needs the caller's {identity}, and this session has none that fits {name}. "
    "Other arguments will not help: tell the user that their account is not set up for it.",
    "此工具需要调用者的 {identity}，但当前会话没有适用于 {name} 的值。"
    "修改参数无济于事：请告知用户其账号尚未开通此功能。",
)
_NO_PLACE = Phrase("{name} must be an object.", "{name} 必须是对象。")


class IdentityRefused(BadArguments):
    """The caller may not make this call, whatever the other arguments."""


@dataclass(frozen=True, slots=True)
class Binding:
    path: tuple[str, ...]
    identity: str
    shapes: tuple[Shape, ...]
    """One for each step of the path, as far as the schema lists them."""

    @classmethod
    def of(cls, name: str, identity: str, root: Shape) -> "Binding":
        path = (name,) if name in root.names else tuple(name.split("."))
        return cls(path, identity, _shapes_along(root, path))

    @property
    def listed(self) -> bool:
        return len(self.shapes) == len(self.path)

    def prepare(self, arguments: JsonObject, caller: Caller) -> None:
        """Before validation: set it, except that a schema is not shown a field that it does not list."""
        self._set(arguments, 0, self._own(caller), final=False)

    def apply(self, arguments: JsonObject, caller: Caller) -> None:
        """After validation: set it wherever `prepare` could not, or refuse."""
        self._set(arguments, 0, self._own(caller), final=True)

    def _set(self, holder: JsonObject, depth: int, own: Json, *, final: bool) -> None:
        name = self.path[depth]
        if depth < len(self.path) - 1:
            self._set_within(holder, depth, own, final=final)
        elif holder.get(name) is None or _same(holder[name], own):
            holder[name] = own
        else:
            raise IdentityRefused(_NOT_YOURS, name=path_text(self.path))
        if not final and depth >= len(self.shapes) and holder[name] in (own, {}):
            del holder[name]

    def _set_within(self, holder: JsonObject, depth: int, own: Json, *, final: bool) -> None:
        name = self.path[depth]
        if holder.get(name) is None:
            if depth < len(self.shapes) and _is_array(self.shapes[depth]):
                return
            # Leaving out a filter must not be a way to see everyone's rows.
            holder[name] = {}
        for inner in holder[name] if isinstance(holder[name], list) else [holder[name]]:
            if isinstance(inner, dict):
                self._set(inner, depth + 1, own, final=final)
            elif final:
                raise BadArguments(_NO_PLACE, name=path_text(self.path[: depth + 1]))

    def _own(self, caller: Caller) -> Json:
        own = caller.identity(self.identity)
        if own is not None and own != "":
            own = own if type(own) in (str, int) else plain(own)
            if not self.listed or self.shapes[-1].accepts(own):
                return own
            other = str(own) if type(own) is int else exact_number(own) if type(own) is str else None
            if other is not None and _same(other, own) and self.shapes[-1].accepts(other):
                return other
        raise IdentityRefused(_NO_IDENTITY, identity=self.identity, name=path_text(self.path))


def _same(one: Json, other: Json) -> bool:
    """`42` and `"42"` are one id; `"042"`, `42.0` and `true` are not it."""
    if {type(one), type(other)} == {str, int}:
        return str(one) == str(other)
    return type(one) is type(other) and bool(one == other)


def _is_array(shape: Shape) -> bool:
    types = {name for each in shape.branches or [shape] for name in each.types}
    return "array" in types and "object" not in types


def _shapes_along(shape: Shape, path: tuple[str, ...]) -> tuple[Shape, ...]:
    if not path:
        return ()
    if path[0] in shape.properties or path[0] in shape.required:
        return (shape.field(path[0]), *_shapes_along(shape.field(path[0]), path[1:]))
    within = shape.branches or ([shape.item(0)] if "array" in shape.types else [])
    return max((_shapes_along(each, path) for each in within), key=len, default=())

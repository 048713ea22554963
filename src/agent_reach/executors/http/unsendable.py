"""Why an argument that fits its schema still cannot be sent."""

from agent_reach.model.phrases import Phrase

NOT_A_SEGMENT = Phrase(
    "`{name}` is one part of an address, so it cannot be empty, `.` or `..`, or lead to another operation. "
    "Nothing was sent. Give the identifier alone.",
    "`{name}` 是地址中的一段，不能为空、`.` 或 `..`，也不能指向其他操作。请求未发送，请只提供标识符本身。",
)
NOT_A_HEADER = Phrase(
    "`{name}` cannot hold a line break or a control character. Nothing was sent. Give it as one line.",
    "`{name}` 不能包含换行或控制字符。请求未发送，请改为单行文本。",
)
NAME_TAKEN = Phrase(
    "`{name}` would set a value that is supplied another way. Nothing was sent. Leave it out.",
    "`{name}` 会覆盖由其他方式提供的值。请求未发送，请去掉它。",
)
NOT_BASE64 = Phrase(
    "`{name}` must be the file's content in base64. Nothing was sent.",
    "`{name}` 必须是文件内容的 base64 编码。请求未发送。",
)
NOT_AN_OBJECT = Phrase(
    "`{name}` must be an object of named fields. Nothing was sent.",
    "`{name}` 必须是由具名字段组成的对象。请求未发送。",
)
NOT_IN_CHARSET = Phrase(
    "The backend cannot take the character {name}. Nothing was sent. Leave it out.",
    "后端无法接收字符 {name}。请求未发送，请去掉它。",
)


class Unsendable(Exception):
    """Becomes a `BadArgument` where the caller's language is known."""

    def __init__(self, why: Phrase, name: str) -> None:
        super().__init__(name)
        self.why = why
        self.name = name

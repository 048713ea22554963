"""The `notices` section."""

from typing import Literal, Self, get_args

from pydantic import Field, model_validator

from agent_reach.model.frozen import Frozen, Many
from agent_reach.model.notice import NoticeKind
from agent_reach.model.phrases import Language

Service = Literal["dingtalk", "wecom", "feishu", "slack", "webhook"]


class Channel(Frozen):
    """Exactly one service, whose value is the address of its webhook."""

    dingtalk: str | None = Field(None, repr=False)
    wecom: str | None = Field(None, repr=False)
    feishu: str | None = Field(None, repr=False)
    slack: str | None = Field(None, repr=False)
    webhook: str | None = Field(None, repr=False)
    secret: str | None = Field(None, repr=False)
    """Signs each notice, for DingTalk, Feishu and `webhook`."""
    kinds: Many[NoticeKind] = get_args(NoticeKind)
    tenants: Many[str] | None = None
    """By default, all."""
    language: Language | None = None

    @model_validator(mode="after")
    def _one_service(self) -> Self:
        if sum(getattr(self, service) is not None for service in get_args(Service)) != 1:
            raise ValueError(f"a channel needs exactly one of {', '.join(get_args(Service))}")
        if self.webhook and not self.secret:
            raise ValueError("a `webhook` needs a `secret`, so that its receiver can tell who is calling")
        return self

    @property
    def service(self) -> str:
        return str(next(service for service in get_args(Service) if getattr(self, service) is not None))

    @property
    def url(self) -> str:
        return str(getattr(self, self.service))


class Notices(Frozen):
    console_url: str | None = None
    """Where people reach the gateway, such as https://reach.example.com. Notices link to it."""
    channels: dict[str, Channel] = Field(default_factory=dict)

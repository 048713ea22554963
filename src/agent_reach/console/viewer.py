"""Who is looking at a page, and what they may see."""

from dataclasses import dataclass
from hmac import compare_digest
from typing import Annotated

from fastapi import Depends, Request

from agent_reach.console import browser
from agent_reach.console.browser import Stop
from agent_reach.console.logins import Logins
from agent_reach.gateway.errors import Rejected
from agent_reach.gateway.principal import Principal
from agent_reach.model.caller import Caller
from agent_reach.model.capability import Capability
from agent_reach.model.json import digest
from agent_reach.model.phrases import Language, Phrase
from agent_reach.model.rules import SUPERVISOR
from agent_reach.policy.roles import Grant
from agent_reach.resilience.health import HealthReport
from agent_reach.runtime import Runtime
from agent_reach.session import Session

# One answer for "not yours" and "there is none", so that knowing an address gives nothing.
NOT_FOUND = Phrase(
    "There is nothing here, or it is not yours to see. Check the link, and who you are logged in as.",
    "该地址没有内容，或当前账号无权查看。请核对链接和登录的账号。",
)
_ADMINS_ONLY = Phrase(
    "This needs an administrator's key. Make one with: reach keys create --admin",
    "此操作需要管理员密钥。创建命令：reach keys create --admin",
)
_OPERATORS_ONLY = Phrase(
    "All tenants share the catalogue, so this needs an administrator of the gateway's own tenant.",
    "能力目录由所有租户共用，此操作需要网关所属租户的管理员。",
)


class LoginNeeded(Exception):
    pass


@dataclass(frozen=True, slots=True)
class Viewer:
    request: Request
    principal: Principal
    language: Language
    form_token: str
    """Ties a form to this login. Empty where authentication is off and nobody has logged in."""

    @property
    def runtime(self) -> Runtime:
        return browser.reach_of(self.request).runtime

    @property
    def caller(self) -> Caller:
        return self.principal.caller

    @property
    def grant(self) -> Grant:
        return self.runtime.roles.grant(self.caller)

    @property
    def oversees(self) -> bool:
        """Whether they see all their tenant's requests, not only their own."""
        return self.principal.admin or self.caller.role == SUPERVISOR or "*" in self.grant.role.approve

    def session(self) -> Session:
        return self.principal.session(browser.reach_of(self.request), language=self.language)

    def capabilities(self) -> dict[str, Capability]:
        """Those that they may use or must answer for. A forbidden one is never listed."""
        catalogue = self.runtime.catalogue()
        permitted, supervises = self.grant.permitted(catalogue), self.runtime.decisions.supervises
        return {
            name: capability
            for name, capability in catalogue.capabilities.items()
            if self.principal.admin or name in permitted or supervises(self.caller, name)
        }

    def health(self) -> dict[str, HealthReport]:
        """Of the endpoints that this process has called. It is for those who oversee."""
        listed = self.capabilities() if self.oversees else {}
        reports = {name: each.report() for name, each in self.runtime.health.items() if name in listed}
        return {name: each for name, each in reports.items() if each.calls or not each.healthy}


async def _viewer(request: Request) -> Viewer:
    reach, authenticator = browser.reach_of(request), browser.authenticator_of(request)
    language, token = browser.language_of(request), request.cookies.get(browser.LOGIN_COOKIE)
    if token and (
        principal := await principal_of(request, await Logins(reach.runtime.values).credential(token))
    ):
        viewer = Viewer(request, principal, language, digest(["form", token]))
    elif not reach.config.gateway.authentication:
        viewer = Viewer(request, authenticator.local(), language, "")
    else:
        raise LoginNeeded
    request.state.viewer = viewer
    if request.method == "POST":
        sent = str((await request.form()).get("form_token", ""))
        if not compare_digest(sent.encode(errors="replace"), viewer.form_token.encode()):
            raise Stop(403, browser.FOREIGN_FORM)
    return viewer


async def principal_of(request: Request, credential: str | None) -> Principal | None:
    """None for a credential that is unknown, revoked or expired."""
    try:
        return await browser.authenticator_of(request).authenticate(credential) if credential else None
    except Rejected as rejected:
        if rejected.status in (401, 403):
            return None
        raise


Anyone = Annotated[Viewer, Depends(_viewer)]


async def _admin(viewer: Anyone) -> Viewer:
    if not viewer.principal.admin:
        raise Stop(403, _ADMINS_ONLY)
    return viewer


Admin = Annotated[Viewer, Depends(_admin)]


async def _operator(viewer: Admin) -> Viewer:
    if not viewer.principal.operator:
        raise Stop(403, _OPERATORS_ONLY)
    return viewer


Operator = Annotated[Viewer, Depends(_operator)]

"""Logging in and out, and choosing a language."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, Request, Response

from agent_reach.console import browser
from agent_reach.console.logins import LOGIN_S, Logins
from agent_reach.console.rendering import render
from agent_reach.console.viewer import Anyone, principal_of

router = APIRouter()

_YEAR_S = 365 * 86_400


@router.get("/login")
async def login_form(request: Request, next: str = "") -> Response:
    return await render(request, "login", next=browser.inside(next), refused=False)


@router.post("/login")
async def log_in(
    request: Request, credential: Annotated[str, Form()] = "", next: Annotated[str, Form()] = ""
) -> Response:
    return await _admit(request, credential.strip().removeprefix("Bearer "), browser.inside(next))


@router.get("/enter/{token}")
async def enter(request: Request, token: str) -> Response:
    return await _admit(request, await _logins(request).linked(token), browser.HOME)


@router.post("/logout")
async def log_out(request: Request, _: Anyone) -> Response:
    await _logins(request).end(request.cookies.get(browser.LOGIN_COOKIE, ""))
    response = browser.redirect(request, browser.address("login"), note="logged_out")
    browser.set_cookie(request, response, browser.LOGIN_COOKIE, "", 0)
    return response


@router.get("/language/{language}")
async def choose_language(request: Request, language: Literal["en", "zh"], next: str = "") -> Response:
    response = browser.redirect(request, browser.inside(next))
    browser.set_cookie(request, response, browser.LANGUAGE_COOKIE, language, _YEAR_S)
    return response


async def _admit(request: Request, credential: str | None, destination: str) -> Response:
    if credential is None or await principal_of(request, credential) is None:
        return await render(request, "login", http_status=401, next=destination, refused=True)
    response = browser.redirect(request, destination)
    token = await _logins(request).start(credential)
    browser.set_cookie(request, response, browser.LOGIN_COOKIE, token, LOGIN_S)
    return response


def _logins(request: Request) -> Logins:
    return Logins(browser.reach_of(request).runtime.values)

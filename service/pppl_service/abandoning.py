"""A request's work ends when its client leaves, or when the server cancels it at the end of the drain."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import Executor, Future
from contextvars import ContextVar, copy_context
from typing import TypeVar

Result = TypeVar("Result")

ENDED: ContextVar[Future[None]] = ContextVar("ENDED")
"""Done once nobody waits for the present request. Threads cannot be cancelled, so they ask this."""


class Abandoned(Exception):
    """The client has gone."""


async def answer_until(answer: Awaitable[None], disconnect: Awaitable[object]) -> None:
    ENDED.set(Future())
    answering, watching = asyncio.ensure_future(answer), asyncio.ensure_future(disconnect)
    try:
        await asyncio.wait([answering, watching], return_when=asyncio.FIRST_COMPLETED)
        if answering.done():
            answering.result()
    finally:
        answering.cancel()
        watching.cancel()
        ENDED.get().set_result(None)


async def in_thread(threads: Executor | None, function: Callable[[], Result]) -> Result:
    """The function sees its request's `ENDED`. If the request ends before its turn, it never starts."""
    return await asyncio.get_running_loop().run_in_executor(threads, copy_context().run, function)


def stoppable(function: Callable[..., Result]) -> Callable[..., Result]:
    """The same function, but it raises `Abandoned` when it is called for a request that has ended."""

    def checked(*arguments: object, **keywords: object) -> Result:
        if (ended := ENDED.get(None)) and ended.done():
            raise Abandoned
        return function(*arguments, **keywords)

    return checked

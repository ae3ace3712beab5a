"""The routes."""

from __future__ import annotations

import asyncio
from importlib import resources
from typing import TYPE_CHECKING

from fastapi import FastAPI, HTTPException, Request
from fastapi.responses import HTMLResponse, Response
from starlette.requests import ClientDisconnect

from zhner import __version__
from zhner.server.limits import MAX_BODY_BYTES, BudgetedResponse, ByteBudget, read_body
from zhner.server.messages import ErrorResponse, Health, Record, TagRequest
from zhner.server.scheduler import Scheduler
from zhner.util.errors import ZhnerError

if TYPE_CHECKING:
    from zhner.inference.tagger import Tagger

_ERROR_DESCRIPTIONS = {
    400: "The body is not JSON",
    408: "The body did not arrive within the timeout",
    413: f"The body is over {MAX_BODY_BYTES:,} bytes",
    422: "A field is invalid",
    503: "The server is at its limit of bytes in flight, or is stopping",
}


def create_app(tagger: Tagger) -> FastAPI:
    """The application, with its kernels compiled. FastAPI's /docs and /redoc are off: they load from a CDN."""
    tagger.with_options(scores=True).tag("我住 在北京。")  # The space compiles the kernel that removes whitespace.
    app = FastAPI(title="zhner", version=__version__, docs_url=None, redoc_url=None)
    scheduler, budget = Scheduler(tagger), ByteBudget()
    demo_page = resources.files("zhner.server").joinpath("page.html").read_bytes()
    body_schema = {"required": True, "content": {"application/json": {"schema": TagRequest.model_json_schema()}}}

    # The names of the routes are their operation ids in the schema, from which clients are generated.
    @app.post(
        "/tag",
        name="tag",
        response_model=list[Record],
        responses={code: {"model": ErrorResponse, "description": text} for code, text in _ERROR_DESCRIPTIONS.items()},
        openapi_extra={"requestBody": body_schema},  # As a parameter, a long body would be parsed on the event loop.
    )
    async def tag_texts(request: Request) -> Response:
        """One record for each text, in order."""
        try:
            with budget.reserve() as extend_reservation:
                # Once the body is read, the only remaining ASGI message is http.disconnect.
                content = await scheduler.process_request(await read_body(request, extend_reservation), request.receive)
            return BudgetedResponse(content, budget)
        except ZhnerError as error:
            raise HTTPException(422, f"texts: {error}") from None
        except ClientDisconnect:
            raise HTTPException(400, "The client disconnected.") from None
        except asyncio.CancelledError:  # uvicorn cancels requests when its shutdown timeout expires.
            raise HTTPException(503, "The server is stopping. Retry the request.") from None

    @app.get("/health", name="health")
    async def get_health() -> Health:
        """Responds once the model is ready."""
        return Health(status="ok", version=__version__, arch=tagger.model.settings.arch, types=tagger.types)

    @app.get("/", include_in_schema=False)
    async def get_demo_page() -> HTMLResponse:
        return HTMLResponse(demo_page)

    return app

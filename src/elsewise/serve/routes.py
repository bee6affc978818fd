"""The app: each route, with the queue that does its work, and the page's files."""

from base64 import b64encode
from collections.abc import Callable
from functools import partial
from hashlib import sha256
from importlib.resources import files
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from jinja2 import Template
from starlette.exceptions import HTTPException

from elsewise.core.version import VERSION
from elsewise.presentation.language import Language
from elsewise.presentation.letter import STYLE
from elsewise.serve import answers, options, replies
from elsewise.serve.bodies import refusal, request_types
from elsewise.serve.cases import Cases
from elsewise.serve.description import describe
from elsewise.serve.guards import Guards, Reply
from elsewise.serve.messages import as_script
from elsewise.serve.queues import HUNG, WorkQueue
from elsewise.serve.service import Service
from elsewise.serve.turning_points import turning_points
from elsewise.serve.what_if import letter, what_if

_MEDIA_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
# The one inline style is that of the person's page, which is shown before it is printed.
_POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; img-src 'self'; base-uri 'none'; form-action 'none'; "
    f"frame-ancestors 'none'; style-src 'self' 'sha256-{b64encode(sha256(STYLE.encode()).digest()).decode()}'"
)
_REFUSALS = {
    401: "The token is missing or wrong.",
    403: "The Host or Origin is foreign.",
    408: "The body arrived too slowly.",
    413: "The body is too large.",
    422: "The input cannot be used.",
    500: "The model failed.",
    503: "Too many requests are waiting, or calls of the model have hung.",
    504: "The time limit passed.",
}


def application(service: Service, token: str | None) -> FastAPI:
    # FastAPI's own pages of documentation load their scripts from another site.
    app = FastAPI(title="elsewise", version=VERSION, docs_url=None, redoc_url=None)
    queues = WorkQueue("searches"), WorkQueue("predictions")
    app.include_router(_api(service, *queues), dependencies=[Depends(HTTPBearer(auto_error=False))] if token else [])
    hung: dict[int | str, Any] = {503: {"model": replies.Refusal, "description": "Calls of the model have hung."}}

    @app.get("/healthz", summary="Whether the server can answer", response_model=replies.Health, responses=hung)
    async def health() -> Response:
        return Reply({"detail": HUNG}, 503) if any(queue.is_hung for queue in queues) else Reply({"status": "ok"})

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        return Reply(refusal(error.errors(), list(service.cells.by_key)), 422)

    @app.exception_handler(400)  # FastAPI's, for a body that is not UTF-8 or is nested without end
    async def unreadable(request: Request, error: HTTPException) -> Response:
        return Reply({"detail": "The body cannot be read as JSON in UTF-8."}, 422)

    app.add_middleware(Guards, token=token, open_paths={"/healthz", *_add_page(app, service.language)}, policy=_POLICY)
    return app


def _api(service: Service, searches: WorkQueue, predictions: WorkQueue) -> APIRouter:
    router = APIRouter(
        prefix="/api",
        responses={status: {"model": replies.Refusal, "description": text} for status, text in _REFUSALS.items()},
    )
    bodies, description = request_types(service.cells, service.other_columns), describe(service)

    @router.get("/schema", summary="The columns, their constraints and the limits", response_model=replies.Description)
    async def schema() -> Response:
        return Reply(description)

    def add(route: str, summary: str, queue: WorkQueue, work: Callable[..., Any], reply: Any) -> None:
        """`work` takes a deadline, and the body's fields by name."""

        async def endpoint(body: bodies[route]) -> Response:  # type: ignore[valid-type]
            return await queue.reply(partial(work, **dict(body)))

        router.post(f"/{route}", name=route, summary=summary, response_model=reply)(endpoint)

    add("predict", "The model's decisions", predictions, service.predict, replies.PredictionList)
    for route, summary, queue, work, reply in (
        ("explain", "What would have to change", searches, answers.explain, replies.Explanations),
        ("options", "A case's reasons and options, in words", searches, options.options, replies.Findings),
        ("diagnose", "What stands in the way of an answer", searches, options.diagnose, replies.Obstacle),
        ("what-if", "The decision on an edited row, and what it breaks", predictions, what_if, replies.WhatIf),
        ("turning-points", "Where each feature meets the target", predictions, turning_points, replies.Turns),
        ("letter", "An edited row as a page for the person", predictions, letter, replies.LetterPage),
    ):
        add(route, summary, queue, partial(work, service), reply)
    add("find", "A served row, by its ID", predictions, Cases(service).find, replies.Found)
    return router


def _add_page(app: FastAPI, language: Language) -> list[str]:
    """Each file is read now and has a route of its own, so no request names a file. Returns their paths."""
    texts = {file.name: file.read_text(encoding="utf-8") for file in (files(__package__) / "page").iterdir()}
    texts["index.html"] = Template(texts["index.html"], autoescape=True).render(
        say=language.say, language=language.code
    )
    texts["catalogue.js"] = as_script(language)
    paths = []
    for name, text in texts.items():
        paths.append("/" if name == "index.html" else f"/page/{name}")
        app.add_route(paths[-1], _constant(text.encode(), _MEDIA_TYPES[name.rpartition(".")[2]]))
    return paths


def _constant(content: bytes, media_type: str) -> Callable[[Request], Any]:
    async def endpoint(request: Request) -> Response:
        return Response(content, media_type=media_type)

    return endpoint

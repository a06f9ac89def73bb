"""The JSON API."""

from collections.abc import Callable
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response

import flowkb
from flowkb.web import jobs, messages
from flowkb.web.limits import Limits
from flowkb.web.workers import Job, RefusalError, Workers


def router(workers: Workers, limits: Limits, previews: bool) -> APIRouter:
    routes = APIRouter(prefix="/api", responses={"default": {"model": messages.Refusal}})

    def done(job: Job, *arguments: object) -> Response:
        reply = workers.do(job, *arguments, runs_code=job is jobs.preview)
        return Response(reply.content, reply.status, media_type=reply.media_type)

    @routes.post("/plan", response_model=messages.Answer)
    def plan(asked: messages.PlanRequest) -> Response:
        """As `kb plan --format json`. No plan is an answer too, with its reasons."""
        return done(jobs.plan, asked.arguments(limits.seconds))

    @routes.post("/explore", response_model=flowkb.Exploration)
    def explore(asked: messages.ExploreRequest) -> Response:
        """As `kb plan --explore --format json`."""
        return done(jobs.explore, asked.arguments(limits.seconds))

    @routes.post(
        "/assemble",
        response_class=Response,
        responses={200: {"content": {each: {} for each in jobs.MEDIA_TYPES.values()}}},
    )
    def assemble(asked: messages.AssembleRequest) -> Response:
        """One plan as xLM, or as the program for an engine. An open choice is a 409, and no plan a 422."""
        return done(jobs.assemble, asked.arguments(limits.seconds, "format"), asked.format)

    @routes.post("/validate", response_model=messages.Report)
    def validate(document: messages.ValidateRequest) -> Response:
        """As `kb validate --format json`."""
        return done(jobs.validate, document.content, document.format, document.strict)

    @routes.post("/preview", response_model=messages.Rows)
    def preview(asked: messages.PreviewRequest) -> Response:
        """The first rows of one plan, on DuckDB."""
        if not previews:
            raise RefusalError(403, "A preview runs code and reads files, so it needs `kb serve --allow-preview`.")
        return done(jobs.preview, asked.arguments(limits.seconds, "rows"), min(asked.rows, limits.preview_rows))

    routes.include_router(_catalogue(done))
    routes.include_router(_for_the_page(done, previews), include_in_schema=False)
    return routes


def _catalogue(done: Callable[..., Response]) -> APIRouter:
    routes = APIRouter()

    @routes.get("/list/{kind}", response_model=list[flowkb.Entry])
    def entries(kind: Literal["pes", "types", "flows", "sources"]) -> Response:
        """As `kb list`."""
        return done(jobs.entries, kind)

    @routes.get("/search", response_model=list[flowkb.Entry])
    def search(
        text: str, kind: Literal["pe", "type", "flow"] | None = None, top: Annotated[int, Query(ge=1)] = 50
    ) -> Response:
        """As `kb search`: the first `top` entries, of those that have this `kind`."""
        return done(jobs.search, text, kind, top)

    @routes.get("/show", response_model=list[flowkb.Description])
    def show(name: str) -> Response:
        """As `kb show`."""
        return done(jobs.show, name)

    return routes


def _for_the_page(done: Callable[..., Response], previews: bool) -> APIRouter:
    routes = APIRouter()

    @routes.get("/server")
    def server() -> dict[str, bool]:
        """What this server allows."""
        return {"previews": previews}

    @routes.get("/feeding")
    def feeding(name: str) -> Response:
        """The PEs that can feed this one, and those that it can feed."""
        return done(jobs.feeding, name)

    @routes.get("/flow")
    def flow(name: str) -> Response:
        """A stored flow in words, as a picture and as xLM."""
        return done(jobs.stored_flow, name)

    return routes

"""The routes of the JSON API. Each hands its request to the job that answers it.

A route's name and docstring appear in `/openapi.json`.
"""

from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response

import flowkb
from flowkb.web import browsing, jobs, messages, query_views, results
from flowkb.web.limits import Limits
from flowkb.web.sparql import may_name_graphs
from flowkb.web.workers import Job, RefusalError, Workers


def router(workers: Workers, limits: Limits, previews: bool) -> APIRouter:
    """All that is under `/api`. Without `previews`, the route for them refuses each request."""
    routes = APIRouter(prefix="/api", responses={"default": {"model": messages.Refusal}})
    routes.include_router(_flow_routes(workers, limits, previews))
    routes.include_router(_catalogue_routes(workers))
    routes.include_router(_page_routes(workers, limits, previews), include_in_schema=False)
    routes.include_router(_browsing_routes(workers), include_in_schema=False)
    return routes


def _respond(workers: Workers, job: Job, *arguments: object, **traits: bool) -> Response:
    """The reply of the job. The `traits` are the keyword arguments of `Workers.do`."""
    reply = workers.do(job, *arguments, **traits)
    return Response(reply.content, reply.status, media_type=reply.media_type)


def _require_previews(previews: bool) -> None:
    if not previews:
        raise RefusalError(403, "A preview runs code and reads files, so it needs `kb serve --allow-preview`.")


def _flow_routes(workers: Workers, limits: Limits, previews: bool) -> APIRouter:
    routes = APIRouter()

    @routes.post("/plan", response_model=messages.Answer)
    def plan(asked: messages.PlanRequest) -> Response:
        """As `kb plan --format json`. No plan is an answer too, with its reasons."""
        return _respond(workers, jobs.plan, asked.arguments(limits.seconds))

    @routes.post("/explore", response_model=flowkb.Exploration)
    def explore(asked: messages.ExploreRequest) -> Response:
        """As `kb plan --explore --format json`."""
        return _respond(workers, jobs.explore, asked.arguments(limits.seconds))

    @routes.post(
        "/assemble",
        response_class=Response,
        responses={200: {"content": {media_type: {} for media_type in jobs.MEDIA_TYPES.values()}}},
    )
    def assemble(asked: messages.AssembleRequest) -> Response:
        """One plan as xLM, or as the program for an engine. An open choice or meaning is a 409, and no plan a 422."""
        return _respond(workers, jobs.assemble, asked.arguments(limits.seconds, without="format"), asked.format)

    @routes.post("/validate", response_model=messages.Report)
    def validate(document: messages.ValidateRequest) -> Response:
        """As `kb validate --format json`."""
        return _respond(workers, jobs.validate, document.content, document.format, document.strict)

    @routes.post("/preview", response_model=messages.Rows)
    def preview(asked: messages.PreviewRequest) -> Response:
        """The first rows of one plan, on DuckDB."""
        _require_previews(previews)
        question = asked.arguments(limits.seconds, without="rows")
        return _respond(workers, jobs.preview, question, min(asked.rows, limits.preview_rows), runs_code=True)

    return routes


def _catalogue_routes(workers: Workers) -> APIRouter:
    routes = APIRouter()

    @routes.get("/list/{kind}", response_model=list[flowkb.Entry])
    def entries(kind: Literal["pes", "types", "metrics", "flows", "sources"]) -> Response:
        """As `kb list`."""
        return _respond(workers, browsing.entries, kind)

    @routes.get("/search", response_model=list[flowkb.Entry])
    def search(
        text: str,
        kind: Literal["pe", "type", "metric", "flow"] | None = None,
        top: Annotated[int, Query(ge=1)] = 50,
    ) -> Response:
        """As `kb search`: the first `top` entries, of those that have this `kind`."""
        return _respond(workers, browsing.search, text, kind, top)

    @routes.get("/show", response_model=list[flowkb.Description])
    def show(name: str) -> Response:
        """As `kb show`."""
        return _respond(workers, browsing.show, name)

    return routes


def _page_routes(workers: Workers, limits: Limits, previews: bool) -> APIRouter:
    """The routes that only the page uses. They are not public, and may change."""
    routes = APIRouter()

    @routes.get("/server")
    def server() -> dict[str, bool | str]:
        """What this server allows, and the folder that the paths in a download start from."""
        return {"previews": previews, "folder": str(Path.cwd())}

    @routes.post("/result")
    def result(asked: messages.ResultRequest) -> Response:
        """The whole result of one plan: a block of its rows with their count, or a file of them all."""
        _require_previews(previews)
        question = asked.arguments(limits.seconds, without="arrangement")
        return _respond(workers, results.result, question, asked.arrangement, limits.result_rows, runs_code=True)

    @routes.post("/first-rows")
    def first_rows(asked: messages.QuestionRequest) -> Response:
        """The first rows of one plan, under the names of its goals."""
        _require_previews(previews)
        return _respond(workers, results.first_rows, asked.arguments(limits.seconds), runs_code=True)

    @routes.post("/query")
    def query(asked: messages.QueryRequest) -> Response:
        """The result of a SPARQL query: its first rows with their links, or a file of them all."""
        job = query_views.query_result
        names_graphs = may_name_graphs(asked.query)
        return _respond(workers, job, asked.query, asked.format, is_query=True, names_graphs=names_graphs)

    @routes.post("/cwl")
    def cwl(asked: messages.QuestionRequest) -> Response:
        """One plan as a CWL workflow, with the template of its inputs."""
        return _respond(workers, jobs.cwl, asked.arguments(limits.seconds))

    return routes


def _browsing_routes(workers: Workers) -> APIRouter:
    """The routes by which the page shows the catalogue. They are not public either."""
    routes = APIRouter()

    @routes.get("/why")
    def why(a: str, b: str) -> Response:
        """As `kb why A B`."""
        return _respond(workers, browsing.why, a, b)

    @routes.get("/tables")
    def tables() -> Response:
        """The user's tables."""
        return _respond(workers, browsing.tables)

    @routes.get("/joins")
    def joins(table: str | None = None) -> Response:
        """The joins of one table or of all, as a list and as a picture."""
        return _respond(workers, browsing.joins, table)

    @routes.get("/feeding")
    def feeding(name: str) -> Response:
        """The PEs that can feed this one, and those that it can feed."""
        return _respond(workers, browsing.feeding, name)

    @routes.get("/flow")
    def flow(name: str) -> Response:
        """A stored flow in words, as a picture and as xLM."""
        return _respond(workers, browsing.stored_flow, name)

    return routes

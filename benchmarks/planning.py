"""Planning plain goals: on public catalogues beside other planners, and on generated ones of growing size."""

import statistics
from collections.abc import Iterator
from pathlib import Path

from benchmarks import biotools, generated, peers, wsc08
from benchmarks.measuring import IMPORT_TYPER, KB, Run, in_turn, plan, plan_command, register
from benchmarks.page import PAGE
from benchmarks.plot import plot_search_times
from benchmarks.tables import AGAINST, HEADLINES, Row, against, table

PAPERS_QUERIES = ("FFT", "Faces", "Calls", "IP endpoints")


def measure_web_services(folder: Path) -> Iterator[tuple[str, str]]:
    rows: list[Row] = []
    searches = []
    for number, optimum in wsc08.OPTIMA.items():
        problem = wsc08.read_problem(number)
        store, _ = _registered(folder, f"set{number}", wsc08.to_turtle(problem))
        times = _search_times(problem, optimum, store)
        searches.append(times)
        rows.append((number, f"{len(problem.services):,}", optimum, *map(_milliseconds, times)))
    plot_search_times(searches, PAGE.with_name("search-times.svg"))
    yield "wsc", table("Set | PEs | Optimum | flowkb, 1 plan | Fast Downward | flowkb, 10 plans | K*, 10 plans", rows)

    our_one, their_one, our_ten, their_ten = map(sum, zip(*searches, strict=True))
    sums = [
        against("Search for a proven optimum, all sets", our_one, "Fast Downward's search", their_one, 1 / 5),
        against("Search for ten plans, all sets", our_ten, "K*'s search", their_ten, 1),
    ]
    yield "wsc-sums", table(AGAINST, sums)

    # The last set is the largest.
    commands = [plan_command(store, _flags(problem), 1), peers.whole_fast_downward(folder)]
    ours, theirs = in_turn(commands, 5)
    assert _first_cost(ours) == peers.plan_cost(theirs.output)
    title = "`kb plan` among the 8,119 PEs of WSC-08's largest set"
    largest = against(title, ours.seconds, "Fast Downward's whole run", theirs.seconds, 1 / 40)
    yield HEADLINES, table(AGAINST, [largest])


def _search_times(problem: wsc08.Problem, optimum: int, store: Path) -> tuple[float, float, float, float]:
    """The seconds of searching one set: flowkb and Fast Downward for one plan, then flowkb and K* for ten."""
    one, ten = plan(store, _flags(problem), 1, times=5), plan(store, _flags(problem), 10, times=5)
    peers.write_pddl(problem, store.parent)
    downward, kstar = peers.fast_downward(store.parent), peers.kstar(store.parent, 10)
    assert downward.cost == kstar.cost == _first_cost(one) == optimum
    return _search_seconds(one), downward.search_seconds, _search_seconds(ten), kstar.search_seconds


def _flags(problem: wsc08.Problem) -> str:
    return f"--have {','.join(problem.have)} --goal {','.join(problem.goal)}"


def measure_commands(folder: Path) -> Iterator[tuple[str, str]]:
    """Whole commands, beside the least that a Python command can take."""
    tools, store = "full_bio.tools.json", folder / "tools.kb"
    register(store, biotools.FOLDER / "edam.owl", biotools.FOLDER / tools)
    commands = [IMPORT_TYPER, (KB, "plan", "--goal", "person,emailaddress", "--sink", "write_table")]
    for flags, _ in biotools.ROWS[tools]:
        commands.append(plan_command(store, f"--have {biotools.HAVE} {flags}", 10))
    typer, standard, *among_tools = in_turn(commands, 9)
    for run, (_, fewest_tools) in zip(among_tools, biotools.ROWS[tools], strict=True):
        assert _first_cost(run) == fewest_tools

    slowest = max(run.seconds for run in among_tools)
    tools_title = "`kb plan --top 10` among 1,678 bio.tools, slowest of 3 goals"
    rows = [
        against("`kb plan` on the standard catalogue", standard.seconds, "`import typer`", typer.seconds, 3),
        against(tools_title, slowest, "`import typer`", typer.seconds, 10),
    ]
    yield HEADLINES, table(AGAINST, rows)


def measure_generated(folder: Path) -> Iterator[tuple[str, str]]:
    yield "paper", table("Query | With `--source`: 1 plan / 10 plans | Without", _papers_queries(folder))
    yield (
        "scale",
        table("PEs | `kb register` | `kb plan --top 1`, a near goal | Search, a random goal", _growth(folder)),
    )
    yield "dense", table("Catalogue | Cost of the first plan | Search for 10 plans", _dense_catalogues(folder))


def _papers_queries(folder: Path) -> list[Row]:
    made = generated.beside_the_standard_catalogue(480)
    store, _ = _registered(folder, "paper", made.turtle)
    cells = []
    for flags in made.questions:
        one, ten = plan(store, flags, 1, times=5), plan(store, flags, 10, times=5)
        cells.append(f"{_outcome(one)} / {_outcome(ten)}")
    with_source, without_source = cells[::2], cells[1::2]
    return list(zip(PAPERS_QUERIES, with_source, without_source, strict=True))


def _growth(folder: Path) -> list[Row]:
    rows: list[Row] = []
    for pes in (2000, 20000):
        made = generated.warehouse(pes, pes // 20, pes, 2)
        store, registration = _registered(folder, f"scale{pes}", made.turtle)
        near = sorted((plan(store, flags, 1) for flags in made.near_questions), key=lambda run: run.seconds)
        far = sorted((plan(store, flags, 1) for flags in made.questions[:3]), key=_search_seconds)
        rows.append((f"{pes:,}", _time_and_memory(registration), _time_and_memory(near[2]), _outcome(far[1])))
    return rows


def _dense_catalogues(folder: Path) -> list[Row]:
    rows: list[Row] = []
    for goals in (2, 4, 6, 8):
        made = generated.warehouse(500, 15, 250, goals)
        store, _ = _registered(folder, f"dense{goals}", made.turtle)
        runs = sorted((plan(store, flags, 10) for flags in made.questions[:3]), key=_search_seconds)
        cost = statistics.median(map(_first_cost, runs))
        rows.append((f"50 tables, 15 keys, 500 PEs; {goals} goal types", cost, _outcome(runs[1])))
    for width in (20, 26, 32):
        made = generated.services(1, width=width)
        store, _ = _registered(folder, f"services{width}", made.turtle)
        run = plan(store, made.questions[0], 10)
        rows.append((f"8,000 services, {12 * width} reachable in 12 layers", _first_cost(run), _outcome(run)))
    return rows


def _registered(folder: Path, name: str, turtle: str) -> tuple[Path, Run]:
    """A new store that has this catalogue, and what registering it took."""
    print(f"Measuring {name}", flush=True)
    store, file = folder / f"{name}.kb", folder / f"{name}.ttl"
    file.write_text(turtle, encoding="utf-8")
    return store, register(store, file)


def _search_seconds(run: Run) -> float:
    return float(run.answer["search_seconds"])


def _first_cost(run: Run) -> float:
    return run.answer["plans"][0]["cost"]


def _milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:,.0f}"


def _time_and_memory(run: Run) -> str:
    return f"{run.seconds:.2f} s, {run.megabytes:.0f} MB"


def _outcome(run: Run) -> str:
    """The search's milliseconds, or if it ran out of time, how many plans it had proven."""
    if not run.answer["timed_out"]:
        return _milliseconds(_search_seconds(run))
    proven = [listed for listed in run.answer["plans"] if listed["proven"]]
    return f"{len(proven)} in 10 s"

"""`kb serve`: what HTTP adds to a plan, and many clients at once."""

import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

import urllib3

import flowkb
from benchmarks import biotools
from benchmarks.measuring import medians
from benchmarks.tables import Row, table, verdict
from tests.support.servers import kb_server

CLIENTS, SECONDS = 16, 30
CATALOGUES: dict[str, tuple[list[Path], dict[str, Any]]] = {
    "The standard catalogue": ([], {"goal": "person,emailaddress"}),
    "Full bio.tools": (
        [biotools.FOLDER / "edam.owl", biotools.FOLDER / "full_bio.tools.json"],
        {"goal": "data_2016", "have": biotools.HAVE},
    ),
}


def client(url: str, asked: dict[str, Any], deadline: float) -> Counter[int]:
    """The count of each status."""
    pool, statuses = urllib3.PoolManager(retries=False), Counter[int]()
    calls = [
        partial(pool.request, "POST", f"{url}api/plan", json=asked),
        partial(pool.request, "GET", f"{url}sparql", fields={"query": "SELECT * { ?pe a mlv:pe } LIMIT 100"}),
        partial(pool.request, "GET", f"{url}api/search?text=image"),
    ]
    for call in cycle(calls):
        if time.monotonic() > deadline:
            break
        statuses[call().status] += 1
    return statuses


def measure(scratch: Path) -> Iterator[tuple[str, str]]:
    rows: list[Row] = []
    for number, (title, (files, asked)) in enumerate(CATALOGUES.items()):
        store = flowkb.init_store(scratch / f"served{number}")
        if files:
            flowkb.register(store, files)
        with kb_server("--store", store.path, folder=scratch) as (url, _), ThreadPoolExecutor(CLIENTS) as threads:
            deadline = time.monotonic() + SECONDS
            statuses = sum(
                threads.map(client, [url] * CLIENTS, [asked] * CLIENTS, [deadline] * CLIENTS), Counter[int]()
            )
            over_http = partial(urllib3.PoolManager().request, "POST", f"{url}api/plan", json=asked)
            ours, library = (1000 * each for each in medians([over_http, partial(flowkb.plan, store, **asked)], 31))
        target = 2 * library + 20
        outcome = verdict(f"{target:.0f} ms", ours < target)
        load = f"{statuses.total():,} requests, {statuses.total() - statuses[200]} errors"
        rows.append((title, f"{library:.1f} ms", f"{ours:.1f} ms", outcome, load))
    yield "serving", table(f"Catalogue | Library call | Over HTTP | Target | {CLIENTS} clients for {SECONDS} s", rows)

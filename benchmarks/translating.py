"""The queries of queries.sql, as they are and as the flows that they are imported as."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import flowkb
from benchmarks.measuring import medians
from benchmarks.tables import AGAINST, HEADLINES, Row, against, table, verdict
from benchmarks.tpch import TARGET, loaded, make_tables, sql_rows

QUERIES = dict(
    re.findall(r"\n\n-- (.*)\n([^;]*);", Path(__file__).with_name("queries.sql").read_text(encoding="utf-8"))
)


def measure(scratch: Path) -> Iterator[tuple[str, str]]:
    folder = scratch / "translating"
    make_tables(folder / "data", 1)
    store = flowkb.init_store(folder / ".kb")
    rows: list[Row] = []
    times = []
    for title, sql in QUERIES.items():
        print(f"Measuring {title}", flush=True)
        (folder / "query.sql").write_text(sql, encoding="utf-8")
        flow = flowkb.read_flow(folder / "query.sql", store=store, tables=folder / "data")
        program = loaded(store, flow, folder, {})
        ours, theirs = medians([partial(program.run, counts=False), partial(sql_rows, folder, sql)])
        times.append((ours, theirs))
        ratio = verdict(f"{ours / theirs:.2f}", ours / theirs <= TARGET)
        rows.append((title, len(flow.nodes), f"{theirs:.2f} s", f"{ours:.2f} s", ratio))
    yield "translating", table(f"Query | Nodes | SQL | Flow | Ratio, against {TARGET}", rows)

    ours, theirs = map(geometric_mean, zip(*times, strict=True))
    headline = against("Running an imported SQL query, geometric mean", ours, "The query itself", theirs, TARGET)
    yield HEADLINES, table(AGAINST, [headline])

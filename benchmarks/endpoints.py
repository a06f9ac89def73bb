"""The IP-endpoints case study, as flowkb generates it and as a program written for each engine."""

import sys
from collections.abc import Iterator
from pathlib import Path

import flowkb
from benchmarks.measuring import KB, in_turn, run
from benchmarks.tables import Row, table, verdict
from examples.case_studies.made_data import traffic

PEER = Path(__file__).with_name("endpoints_peer.py")
SPEED = 0.95


def flow_in(folder: Path) -> Path:
    options = {"packet_capture.path": folder / "captures", "geoip.database": folder / "places.mmdb"}
    options |= {"draw_map.path": folder / "map.html"}
    answer = flowkb.plan(
        flowkb.open_store(), "ipaddress,cluster_latitude,cluster_longitude", sink="draw_map", via="grid_cluster"
    )
    flow = flowkb.assemble(
        answer.plans[0], bind={"geoip.ipaddress": "destination"}, options=options | {"grid_cluster.degrees": 5}
    )
    flowkb.write_flow(flow, folder / "flow.xlm")
    return folder / "flow.xlm"


def measure(scratch: Path) -> Iterator[tuple[str, str]]:
    rows: list[Row] = []
    peaks = []
    for packets in (1_000_000, 10_000_000):
        folder = scratch / f"endpoints{packets}"
        folder.mkdir()
        traffic(folder, packets)
        flow = flow_in(folder)
        for engine in ("duckdb", "spark"):
            print(f"Measuring {packets:,} packets on {engine}", flush=True)
            run(KB, "flow", "convert", flow, "--to", engine, "-o", folder / "flow.py")
            commands = [
                (sys.executable, folder / "flow.py"),
                (sys.executable, PEER, engine, folder),
                (KB, "run", flow, "--engine", engine),
            ]
            ours, peer, command = in_turn(commands, 5 if engine == "duckdb" else 3)
            assert peer.output.strip() in (folder / "map.html").read_text(encoding="utf-8")
            speed = peer.seconds / ours.seconds
            outcome = verdict(f"{speed:.2f}", speed >= SPEED)
            ours_text, peer_text = f"{ours.seconds:.2f} s", f"{peer.seconds:.2f} s"
            rows.append((engine, f"{packets:,}", ours_text, peer_text, outcome, f"{command.seconds:.2f} s"))
            if engine == "duckdb":
                peaks.append(ours.megabytes)
    heading = f"Engine | Packets | Generated program | Written directly | Speed, against a target of {SPEED} | `kb run`"
    growth = f"{peaks[1] / peaks[0]:.2f} times, where the target is under 2"
    memory = f"On DuckDB the generated program peaks at {peaks[0]:.0f} MB and {peaks[1]:.0f} MB: {growth}."
    yield "endpoints", f"{table(heading, rows)}\n\n{memory}"

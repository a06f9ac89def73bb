"""`kb validate`: the faults in flows and catalogue files."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Literal

import typer

import flowkb
from flowkb.cli import console
from flowkb.cli.options import Dialect, StoreFolder, Tables, open_store


def validate(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Flows, scripts, catalogue files, or folders of them.")
    ],
    shapes: Annotated[list[Path] | None, typer.Option(metavar="FILE", help="Further SHACL shapes to apply.")] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")] = False,
    format: Annotated[
        Literal["text", "json", "turtle"], typer.Option(help="The output format. turtle writes a SHACL report.")
    ] = "text",
    tables: Tables = None,
    dialect: Dialect = None,
    store: StoreFolder = None,
) -> None:
    """Check flows or catalogue files, without changing the store.

    Catalogue files get the same checks as when they are registered, together with the store's contents.
    """
    opened_store = open_store(store)
    report = flowkb.validate(opened_store, files, shapes=shapes or (), strict=strict, tables=tables, dialect=dialect)
    if format == "json":
        console.result(report.to_json())
    elif format == "turtle":
        console.result(report.to_turtle())
        for remark in report.remarks:
            console.message(str(remark))
    else:
        lines = [*map(str, report.findings), _verdict(report)]
        console.result(console.plain("\n".join(lines)))
    if not report.conforms:
        raise console.answer_is_no()


def _verdict(report: "flowkb.Report") -> str:
    """The last line, such as `Not valid, with 4 errors and 1 warning.`"""
    severities = Counter(finding.severity for finding in report.findings)
    counts = []
    if severities["violation"]:
        counts.append(console.counted(severities["violation"], "error"))
    if severities["warning"]:
        counts.append(console.counted(severities["warning"], "warning"))

    verdict = "Valid" if report.conforms else "Not valid"
    if counts:
        verdict += f", with {' and '.join(counts)}"
    return f"{verdict}."

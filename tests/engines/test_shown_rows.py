"""Totals with no order are printed sorted, in the same way whether they are few or many."""

import random
from decimal import Decimal
from pathlib import Path

import pyarrow as pa

from flowkb.engines.runtime.shown_rows import sorted_rows
from flowkb.engines.runtime.spool import write_spool

VALUES = {
    pa.float64(): [float("nan"), float("inf"), -1.5, 0.0, -0.0],
    pa.string(): ["", "a", "B", "é", "\uffff", "😀"],
    pa.binary(): [b"", b"a", b"\xff"],
    pa.bool_(): [True, False],
    pa.decimal128(6, 2): [Decimal("-10.5"), Decimal(2), Decimal(10)],
    pa.date32(): [-1, 0, 10**7],
    pa.timestamp("us", "UTC"): [-1, 0, 2**62],
}


def test_few_rows_are_sorted_as_arrow_sorts_them():
    chance = random.Random(0)
    for _ in range(40):
        count = chance.choice([0, 1, 30, 30])
        kinds = chance.sample(list(VALUES), 3)
        columns = [pa.array(chance.choices([*VALUES[kind], None], k=count), kind) for kind in kinds]
        table = pa.table([*columns, pa.arange(0, count)], names=list("abcn"))
        ours = sorted_rows(write_spool(table.to_batches(7), table.schema, Path("rows")))
        expected = table.sort_by([(name, "ascending") for name in "abcn"])
        assert pa.Table.from_batches(ours.batches(), table.schema)["n"].to_pylist() == expected["n"].to_pylist()

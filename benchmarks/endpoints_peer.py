"""The IP-endpoints case, written directly for each engine: `endpoints_peer.py duckdb|spark FOLDER`.

It has flowkb's libraries and none of its code. It reads only Ethernet and IPv4, counts no step's rows,
and checks no types. It keeps addresses as numbers, and makes text of each different one in a batch once.
"""

import os
import socket
import struct
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import maxminddb
import numpy as np
import pyarrow as pa

SCHEMA = pa.schema({"address": pa.string(), "latitude": pa.float64(), "longitude": pa.float64()})
SQL = """
SELECT (floor(latitude / 5) + 0.5) * 5 AS north, (floor(longitude / 5) + 0.5) * 5 AS east,
       count(*) AS packets, min(address), max(address)
FROM packets WHERE latitude IS NOT NULL GROUP BY 1, 2
"""


def placed(files: Iterable[str], database: str) -> Iterator[Any]:
    reader, length_at = maxminddb.open_database(database), struct.Struct("<8xI").unpack_from

    @cache
    def place(number: int) -> tuple[str, float | None, float | None]:
        address = socket.inet_ntoa(number.to_bytes(4))
        record: Any = reader.get(address)
        return (
            (address, record["location"]["latitude"], record["location"]["longitude"])
            if record
            else (address, None, None)
        )

    for file in files:
        data, at, starts = Path(file).read_bytes(), 24, []
        end = len(data)
        while at < end:
            starts.append(at)
            at += 16 + length_at(data, at)[0]
        octets, frames = np.frombuffer(data, np.uint8), np.array(starts) + 16
        frames = frames[(octets[frames + 12] == 8) & (octets[frames + 13] == 0)]
        numbers = octets[frames[:, None] + np.arange(30, 34)].view(">u4").ravel().astype(np.uint32)
        distinct = pa.array(numbers).dictionary_encode()
        columns = zip(*map(place, distinct.dictionary.to_pylist()), strict=True)
        yield pa.record_batch(list(map(list, columns)), schema=SCHEMA).take(distinct.indices)


def on_duckdb(files: list[str], database: str) -> list[Any]:
    import duckdb

    duckdb.register("packets", pa.RecordBatchReader.from_batches(SCHEMA, placed(files, database)))
    return duckdb.sql(SQL).fetchall()


def on_spark(files: list[str], database: str) -> list[Any]:
    from pyspark.sql import SparkSession

    os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    settings: dict[str, Any] = {
        "spark.ui.enabled": False,
        "spark.sql.shuffle.partitions": os.cpu_count(),
        "spark.driver.memory": "2g",
    }
    spark = SparkSession.builder.master("local[*]").config(map=settings).getOrCreate()

    def read(batches: Iterable[Any]) -> Iterator[Any]:
        return placed((files[number] for batch in batches for number in batch.column(0).to_pylist()), database)

    numbers = spark.range(0, len(files), 1, os.cpu_count())
    numbers.mapInArrow(read, "address string, latitude double, longitude double").createTempView("packets")
    return spark.sql(SQL).collect()


def main(engine: str, folder: Path) -> None:
    import folium

    files = sorted(map(str, (folder / "captures").iterdir()))
    cells = {"duckdb": on_duckdb, "spark": on_spark}[engine](files, str(folder / "places.mmdb"))
    page, most = folium.Map(), max(cell[2] for cell in cells)
    for north, east, packets, first, last in cells:
        folium.CircleMarker((north, east), 4 + 20 * (packets / most) ** 0.5, popup=f"{first} to {last}").add_to(page)
    page.save(folder / "peer.html")
    print(f"{sum(cell[2] for cell in cells):,} rows at {len(cells):,} places")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))

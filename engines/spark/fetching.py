"""Bringing rows to the driver, in order, with only a few megabytes of them in its memory at a time.

The workers make *packets* of the rows. Spark can send the driver only whole partitions, so the packets of a large
partition are first dealt into *chunks*, each of which becomes a partition of its own.
"""

import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate, zip_longest
from typing import Any

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import DataFrame, functions

from flowkb.kb.errors import RunError

#: The columns of a frame of packets. `chunk` and `number` count from 0 within each `task`.
PACKET_COLUMNS = "task bigint, chunk bigint, number bigint, checksum bigint, content binary"
CHUNK_BYTES = 1 << 24
#: To send a packet, Java needs several times its size.
_PACKET_BYTES = 1 << 22


def as_packets(batches: Iterable[pa.RecordBatch], chunk_bytes: int) -> Iterator[pa.RecordBatch]:
    """On a worker, the rows as compressed values, which the driver can fetch with no object for each row."""
    task: Any = TaskContext.get()
    options = pa.ipc.IpcWriteOptions(compression="lz4")
    chunk = 0
    bytes_in_chunk = 0
    for number, batch in enumerate(_sliced(batches)):
        buffer = pa.BufferOutputStream()
        with pa.ipc.new_stream(buffer, batch.schema, options=options) as writer:
            writer.write_batch(batch)
        content = buffer.getvalue().to_pybytes()
        packet = {
            "task": task.partitionId(),
            "chunk": chunk,
            "number": number,
            "checksum": zlib.crc32(content),
            "content": content,
        }
        yield pa.RecordBatch.from_pylist([packet])
        bytes_in_chunk += len(content)
        if bytes_in_chunk >= chunk_bytes:
            chunk += 1
            bytes_in_chunk = 0


def _sliced(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        rows = max(batch.num_rows * _PACKET_BYTES // max(batch.nbytes, 1), 1)
        for first in range(0, batch.num_rows, rows):
            yield batch.slice(first, rows)


def fetched_lazily(packets: DataFrame) -> Iterator[pa.RecordBatch]:
    """The batches. A partition is computed only once it is needed, and is held whole."""
    for packet in packets.toLocalIterator():
        yield from _batches_in(packet)


def fetched_in_chunks(packets: DataFrame) -> Iterator[pa.RecordBatch]:
    """The batches of a frame that is persisted. The workers compute them all before the first is given."""
    listed = packets.selectExpr("task", "chunk", "checksum", "octet_length(content) AS bytes").collect()
    if sum(packet.bytes for packet in listed) < CHUNK_BYTES:
        # Java sends these by itself. To fetch chosen partitions, it would have to start Python workers for RDDs.
        for packet in packets.collect():
            yield from _batches_in(packet)
        return
    if not any(packet.chunk for packet in listed):
        for packet in _packets_in(packets, {task: size for (task, _), size in _chunk_sizes(listed).items()}):
            yield from _batches_in(packet)
        return
    chunks = _with_partition_for_each_chunk(packets, listed)
    received = _packets_in(chunks, dict(enumerate(_chunk_sizes(listed).values())))
    for expected, packet in zip_longest(listed, received):
        # A partition that is computed again may have its rows in another order, and so in other chunks.
        if expected is None or packet is None or packet.checksum != expected.checksum:
            raise RunError("Spark lost every copy of some rows while they were being fetched. Run the flow again.")
        yield from _batches_in(packet)


def _chunk_sizes(listed: list[Any]) -> Counter[tuple[int, int]]:
    """The bytes of each chunk, by its task and its number there, in order."""
    sizes = Counter[tuple[int, int]]()
    for packet in listed:
        sizes[packet.task, packet.chunk] += packet.bytes
    return sizes


def _packets_in(frame: DataFrame, sizes: Mapping[int, int]) -> Iterator[Any]:
    """The packets in these partitions, each of which has so many bytes. A job fetches about a chunk's worth of them."""
    # With `toLocalIterator`, Spark 4.3 keeps every partition that it has fetched in the driver's memory.
    rows = frame.rdd
    partitions = []
    size = 0
    for partition, partition_size in sizes.items():
        partitions.append(partition)
        size += partition_size
        if size >= CHUNK_BYTES:
            yield from rows.context.runJob(rows, iter, partitions)
            partitions = []
            size = 0
    if partitions:
        yield from rows.context.runJob(rows, iter, partitions)


def _with_partition_for_each_chunk(packets: DataFrame, listed: list[Any]) -> DataFrame:
    chunk_counts = Counter[int]()
    for packet in listed:
        chunk_counts[packet.task] = packet.chunk + 1
    *first_chunks, total = accumulate((chunk_counts[task] for task in range(max(chunk_counts) + 1)), initial=0)
    place = functions.expr(f"CAST(get(array({', '.join(map(str, first_chunks))}), CAST(task AS int)) + chunk AS int)")
    return packets.repartitionById(total, place).sortWithinPartitions("number")


def _batches_in(packet: Any) -> Iterator[pa.RecordBatch]:
    yield from pa.ipc.open_stream(pa.py_buffer(packet.content))

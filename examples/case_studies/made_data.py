"""The data of the case studies. All of it is made here, from a fixed seed."""

import json
import struct
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np

#: Country, latitude and longitude, with the busiest first.
CITIES = [
    ("DE", 50.11, 8.68), ("US", 39.04, -77.49), ("GB", 51.51, -0.13), ("NL", 52.37, 4.9), ("US", 37.34, -121.89),
    ("SG", 1.35, 103.82), ("JP", 35.68, 139.69), ("BR", -23.55, -46.63), ("IN", 19.08, 72.88), ("AU", -33.87, 151.21),
    ("ZA", -26.2, 28.05), ("SE", 59.33, 18.07), ("CA", 43.65, -79.38), ("KE", -1.29, 36.82), ("CL", -33.45, -70.67),
]  # fmt: skip
#: 198.18.0.0/15 is set aside for tests, and has this many blocks of 256 addresses.
FIRST_ADDRESS, BLOCKS = 0xC6120000, 512
START = datetime(2024, 5, 1, 9)


def photos(folder: Path, site: str) -> None:
    """Six photos and their feed. The one face is scikit-image's `astronaut`, a NASA portrait in the public domain."""
    from PIL import Image, ImageEnhance
    from skimage import data

    portrait = Image.fromarray(data.astronaut())
    ramp = np.arange(256)
    stripes = [np.sin(np.add.outer(ramp * down, ramp * across) / 4) for down, across in ((0, 1), (1, 1), (2, 0.5))]
    pictures = [
        portrait.resize((400, 400)),
        ImageEnhance.Brightness(portrait.crop((60, 0, 420, 360))).enhance(0.8),
        portrait.rotate(4).convert("L"),
        *(Image.fromarray((127 + 120 * each).astype(np.uint8)) for each in stripes),
    ]
    (folder / "site").mkdir(exist_ok=True)
    items = []
    for number, picture in enumerate(pictures, 1):
        picture.save(folder / "site" / f"{number}.jpg", quality=90)
        taken = f"{(START + timedelta(hours=number)).isoformat()}Z"
        link, media = f"{site}/photos/demo/{number}/", {"m": f"{site}/{number}.jpg"}
        items.append(
            {"title": f"Photo {number}", "link": link, "media": media, "date_taken": taken, "author_id": "demo"}
        )
    (folder / "feed.json").write_text(json.dumps({"items": items}, indent=2))
    (folder / "portraits" / "P1").mkdir(parents=True, exist_ok=True)
    portrait.save(folder / "portraits" / "P1" / "astronaut.png")
    (folder / "directory.csv").write_text("person_id,name,email,address\nP1,astronaut,astronaut@example.org,\n")


def calls(folder: Path) -> None:
    """An hour of calls at 60 towers around London, in four files. The numbers are those kept for drama."""
    random = np.random.default_rng(0)
    places = random.normal((51.51, -0.12), (0.04, 0.08), (60, 2))
    towers = (f"T{number:03},{north:.5f},{east:.5f}\n" for number, (north, east) in enumerate(places))
    (folder / "towers.csv").write_text("tower_id,latitude,longitude\n" + "".join(towers))
    (folder / "calls").mkdir(exist_ok=True)
    for quarter in range(4):
        lines = ["caller,dialled,tower,started,seconds\n"]
        for second in sorted(random.integers(900, size=500).tolist()):
            caller, dialled = (f"07700900{each:03}" for each in random.integers(1000, size=2))
            started = START + timedelta(minutes=15 * quarter, seconds=second)
            lines.append(f"{caller},{dialled},T{int(random.exponential(14)):03},{started},{random.integers(900)}\n")
        (folder / "calls" / f"{quarter}.csv").write_text("".join(lines))


def traffic(folder: Path, packets: int, per_file: int = 250_000) -> None:
    """Captures of UDP headers, and an mmdb file that places all but the last block of their destinations."""
    from mmdb_writer import MMDBWriter
    from netaddr import IPAddress, IPSet

    random = np.random.default_rng(0)
    writer = MMDBWriter(database_type="City")
    for block in range(BLOCKS - 1):
        country, north, east = CITIES[int(random.exponential(5)) % len(CITIES)]
        place = {
            "latitude": round(north + random.normal(0, 0.5), 4),
            "longitude": round(east + random.normal(0, 0.5), 4),
        }
        network = IPSet([f"{IPAddress(FIRST_ADDRESS + 256 * block)}/24"])
        writer.insert_network(network, {"country": {"iso_code": country}, "location": place})
    writer.to_db_file(str(folder / "places.mmdb"))
    (folder / "captures").mkdir(exist_ok=True)
    for first in range(0, packets, per_file):
        header = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 42, 1)
        records = _records(random, first, min(per_file, packets - first))
        (folder / "captures" / f"{first // per_file:04}.pcap").write_bytes(header + records.tobytes())


def _records(random: np.random.Generator, first: int, count: int) -> Any:
    """A record's own header, then Ethernet, IPv4 and UDP."""
    layout = [
        ("time", "<u4", 2),
        ("kept", "<u4"),
        ("sent", "<u4"),
        ("macs", "V12"),
        ("ether", ">u2"),
        ("version", ">u2"),
    ]
    layout += [("length", ">u2"), ("fragment", "V4"), ("hops", "u1"), ("protocol", "u1"), ("sum", ">u2")]
    records = np.zeros(count, [*layout, ("source", ">u4"), ("destination", ">u4"), ("udp", "V8")])
    records["time"] = np.column_stack(divmod(1_714_554_000_000_000 + 100 * np.arange(first, first + count), 1_000_000))
    records["length"] = random.integers(28, 1500, count)
    records["kept"], records["sent"], records["ether"] = 42, records["length"] + 14, 0x0800
    records["version"], records["hops"], records["protocol"] = 0x4500, 64, 17
    records["source"] = 0x0A000000 + random.integers(4096, size=count)
    # A few addresses get most of the traffic. The odd factor spreads them over the blocks.
    records["destination"] = FIRST_ADDRESS + random.zipf(1.2, count) % (256 * BLOCKS) * 40_503 % (256 * BLOCKS)
    return records

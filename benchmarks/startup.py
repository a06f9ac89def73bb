"""How long `kb plan` takes on the standard catalogue, beside `python -c "import typer"`."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

KB = str(Path(sys.executable).with_name("kb"))
PEER = [sys.executable, "-c", "import typer"]


def seconds(command: list[str], folder: str) -> float:
    started = time.perf_counter()
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def main() -> None:
    plan = [KB, "plan", "--goal", "person,emailaddress", "--sink", "write_table"]
    with tempfile.TemporaryDirectory() as folder:
        seconds(plan, folder)
        runs = [(seconds(plan, folder), seconds(PEER, folder)) for _ in range(15)]
    ours, peer = (statistics.median(column) for column in zip(*runs, strict=True))
    print(f"kb plan {ours * 1000:.0f} ms, import typer {peer * 1000:.0f} ms, ratio {ours / peer:.2f}")


if __name__ == "__main__":
    main()

"""The bio.tools questions, with the fewest tools that answer each (APE's published results)."""

from benchmarks.wsc08 import CORPUS

FOLDER = CORPUS / "biotools"
HAVE = "data_0943&format_3712"
C1 = "--via operation_3631,operation_3649,operation_3633 --avoid operation_3767"
ROWS = {
    "bio.tools_fragment.json": [("--goal data_2016", 3), (f"--goal data_2016 {C1}", 4), ("--goal data_2600", None)],
    "full_bio.tools.json": [("--goal data_2016", 3), (f"--goal data_2016 {C1}", 3), ("--goal data_2600", 1)],
}

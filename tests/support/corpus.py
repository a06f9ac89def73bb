"""Data that is not part of the project, and so may be absent."""

import pytest

from benchmarks.wsc08 import CORPUS

needs_corpus = pytest.mark.skipif(not CORPUS.is_dir(), reason=f"no public data sets in {CORPUS}; set FLOWKB_CORPUS")

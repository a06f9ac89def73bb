import shutil

import pytest

import flowkb
from tests.support.stores import BEFORE, write_state


@pytest.fixture(scope="session")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    flowkb.register(flowkb.init_store(folder / ".kb", empty=True), write_state(folder, BEFORE))
    return folder / ".kb"


@pytest.fixture
def folder(original, project):
    """A store in the state BEFORE, copied here without the files that were registered in it."""
    return shutil.copytree(original, project / ".kb")

import pytest
from support.index import build_index
from support.machine import FakeMachine


def pytest_addoption(parser):
    parser.addoption(
        "--every-triton",
        action="store_true",
        help="check one release of each Triton series, not only five (3 GB more to download)",
    )
    parser.addoption(
        "--large", action="store_true", help="also run the tests that need a CUDA build of PyTorch"
    )


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--large"):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("large")])
        items[:] = [item for item in items if not item.get_closest_marker("large")]
    for item in items:
        if (tier := item.path.parent.name) in ("real", "gpu"):
            item.add_marker(tier)


@pytest.fixture
def machine(tmp_path):
    return FakeMachine(tmp_path.resolve())


@pytest.fixture(scope="session")
def index(tmp_path_factory):
    return build_index(tmp_path_factory.mktemp("index"))


@pytest.fixture
def offline(machine, index, monkeypatch):
    """A machine that installs from a folder of fake packages, standing in an empty project."""
    machine.set(CUDAUP_HOME=machine.root / "store", CUDAUP_PACKAGES=index)
    machine.project = machine.root / "project"
    machine.project.mkdir()
    monkeypatch.chdir(machine.project)
    return machine

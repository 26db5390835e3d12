import gc
import os
import signal
import sys
from pathlib import Path

import pytest
from support.index import build_index
from support.machine import FakeMachine
from support.speed import (
    OWN_SITE,
    RememberingRunner,
    in_turn,
    memory_folder,
    remembered_by_all,
)

from cudaup.system.machine import cores

FAKE = Path(__file__).parent / "fake"


def pytest_addoption(parser):
    parser.addoption(
        "--every-triton",
        action="store_true",
        help="check one release of each Triton series, not only five (3 GB more to download)",
    )
    parser.addoption(
        "--large", action="store_true", help="also run the tests that need frameworks' CUDA builds"
    )
    parser.addoption(
        "--newest", action="store_true", help="also test the newest release of each consumer"
    )
    parser.addoption(
        "--clusters", action="store_true", help="also run the tests on a real Slurm and Ray"
    )


def _only_fake(config):
    here = config.invocation_params.dir
    paths = [(here / each.partition("::")[0]).resolve() for each in config.args]
    return all(path.is_relative_to(FAKE.resolve()) for path in paths)


def _let_children_take_signals():
    """Under nohup or `&`, children would inherit ignored signals. They do not inherit handlers."""
    for name in ("SIGINT", "SIGHUP", "SIGQUIT"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) == signal.SIG_IGN:
            handler = signal.default_int_handler if name == "SIGINT" else lambda *_: None
            signal.signal(number, handler)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers(config):
    # Tests of time-outs and signals wait, so one more worker keeps the cores busy.
    return cores() + 1 if _only_fake(config) else None


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    _let_children_take_signals()
    # Not with the other tiers, which would put whole toolkits there.
    if _only_fake(config) and "TMPDIR" not in os.environ and (folder := memory_folder()):
        os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", folder)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    with pytest.MonkeyPatch.context() as patch:
        # Keep the rewritten tests even under PYTHONDONTWRITEBYTECODE, as spawned Pythons keep src.
        patch.setattr(sys, "dont_write_bytecode", False)
        collected = yield
    # Spares the garbage collector its many walks through all modules and tests.
    gc.freeze()
    gc.set_threshold(20_000)
    return collected


def pytest_collection_modifyitems(config, items):
    for item in items:
        if (tier := item.path.parent.name) in ("real", "gpu", "cluster"):
            item.add_marker(tier)
    for mark, option in (("large", "--large"), ("cluster", "--clusters"), ("newest", "--newest")):
        if not config.getoption(option):
            config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker(mark)])
            items[:] = [item for item in items if not item.get_closest_marker(mark)]


@pytest.fixture(scope="module", autouse=True)
def _own_python_stays_as_it_is():
    def installed():
        return sorted(Path(OWN_SITE).glob("*.dist-info"))

    before = installed()
    yield
    assert installed() == before, "a test changed the packages of the Python that runs the tests"


@pytest.fixture(scope="module", autouse=True)
def _fake_tier(request, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        if request.path.parent == FAKE:
            # Outside this project, whose pyproject.toml each machine would parse for a pin.
            patch.chdir(tmp_path_factory.mktemp("cwd"))
            patch.setattr("cudaup.binaries.cache.Binaries.remembered", remembered_by_all)
            if request.path.name != "test_probing.py":
                patch.setattr("cudaup.inventory.probes.Runner", RememberingRunner)
                patch.setattr("cudaup.inventory.probes.in_parallel", in_turn)
        yield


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

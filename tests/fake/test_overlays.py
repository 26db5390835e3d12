import errno
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support.machine import CUDAUP, link, real, script, write
from support.namespaces import in_mount_namespace

from cudaup import RefusedError


def overlay(machine, **choice):
    return Path(machine.plan(arch="90", **choice).environ()["PATH"].split(":")[0]).parent


def tree(folder):
    return {path: path.lstat().st_mtime_ns for path in folder.rglob("*")}


def test_a_wheel_becomes_a_standard_root_and_is_not_touched(machine):
    source = machine.wheels("13.1.115")
    before = tree(source)
    root = overlay(machine)
    assert root.is_relative_to(machine.root / "home/.local/share/cudaup")
    assert not (root / "bin").is_symlink()
    assert real(root / "bin/nvcc.profile") == source / "bin/nvcc.profile"
    assert real(root / "lib64/libcudart.so") == source / "lib/libcudart.so.13"
    assert real(root / "nvvm/lib64/libnvvm.so") == source / "lib/libnvvm.so.4"
    assert (root / "include/cuda.h").exists()
    assert tree(source) == before


def test_split_wheels_are_joined(machine):
    machine.wheels("12.9.86")
    root = overlay(machine)
    parts = ["bin/ptxas", "include/cuda.h", "include/crt/host_config.h", "lib64/libcudart.so"]
    assert [part for part in parts if not (root / part).exists()] == []


@pytest.mark.parametrize("kind", ["conda", "debian", "toolkit"])
def test_a_shared_bin_never_goes_on_path(machine, kind):
    source = getattr(machine, kind)("12.4.131")
    for name in ("gcc", "python"):
        script(source / "bin" / name, "exit 1")
    root = overlay(machine, toolkit=source)
    assert {"nvcc", "ptxas"} <= set(os.listdir(root / "bin"))
    assert not {"gcc", "python", "python3"} & set(os.listdir(root / "bin"))
    assert (root / "include/cuda.h").exists()
    assert (root / "lib64/libcudart.so").exists()


def test_an_overlay_is_an_alias_of_its_source(machine):
    source = machine.wheels("13.0.88")
    root = overlay(machine)
    del machine.environ["CUDAUP_PATH"]
    machine.put_on_path(root / "bin")
    machine.set(CUDA_HOME=root)
    assert machine.roots() == [source]
    assert "PATH" not in machine.plan(arch="90").changes()
    assert overlay(machine, toolkit=root) == root
    assert os.listdir(root.parent) == [root.name]


def test_the_path_is_stable_while_the_overlay_is_mended(machine):
    source = machine.wheels("13.0.88")
    root = overlay(machine)
    write(source / "lib/libcublas.so.13")
    shutil.rmtree(root / "bin")
    link(root / "bin", source / "bin")
    before = tree(source)
    assert overlay(machine) == root
    assert (root / "lib/libcublas.so").exists()
    assert (root / "bin/nvcc").is_symlink()
    assert tree(source) == before


def test_a_read_only_store_gives_way_to_the_cache(machine):
    machine.wheels("13.0.88")
    machine.set(CUDAUP_HOME=machine.log / "store")
    assert overlay(machine).is_relative_to(machine.root / "home/.cache/cudaup")


@pytest.mark.parametrize("fault", ["open to all", "a link"])
def test_a_temporary_folder_that_others_control_is_not_used(machine, fault):
    machine.wheels("13.0.88")
    write(machine.root / "home")
    folder = machine.root / f"tmp/cudaup-{os.getuid()}"
    if fault == "a link":
        link(folder, machine.bin)
    else:
        folder.mkdir(parents=True)
        folder.chmod(0o777)
    before = os.listdir(folder)
    assert "set CUDAUP_HOME" in machine.plan(arch="90").warnings[0]
    with pytest.raises(RefusedError, match="needs an overlay"):
        machine.plan(arch="90", consumers="nvcc")
    assert os.listdir(folder) == before


def test_concurrent_cold_starts_agree(machine):
    machine.wheels("13.0.88")
    command = [*CUDAUP, "env", "--arch", "90"]
    jobs = [subprocess.Popen(command, env=machine.hermetic(), stdout=-1) for _ in range(8)]
    outputs = {job.communicate()[0] for job in jobs}
    assert {job.returncode for job in jobs} == {0}
    assert len(outputs) == 1
    assert len(os.listdir(overlay(machine).parent)) == 1


def test_an_inherited_overlay_that_was_deleted_is_made_again(machine):
    machine.wheels("13.0.88")
    machine.torch(cuda="13.0")
    root = overlay(machine)
    machine.set(CUDA_HOME=root)
    machine.put_on_path(root / "bin")
    shutil.rmtree(root)
    assert machine.plan(arch="90", consumers="torch,nvcc").environ()["CUDA_HOME"] == str(root)


def test_links_to_libraries_that_the_source_has_lost_are_removed(machine):
    source = machine.wheels("13.0.88")
    library = write(source / "lib/libcublas.so.13")
    lib = Path(machine.plan(arch="90").environ()["CUDA_HOME"]) / "lib"
    assert len(list(lib.glob("libcublas*"))) == 2
    library.unlink()
    machine.plan(arch="90")
    assert [path.name for path in lib.iterdir() if not path.exists()] == []


def as_released(root):
    """Take away what overlays of the first release did not have."""
    shutil.rmtree(root / ".targets")
    for name in ("targets", "version.txt", "version.json"):
        (root / name).unlink()


def test_an_earlier_overlay_gains_what_an_installer_makes(machine):
    source = machine.wheels("13.0.88")
    as_released(root := overlay(machine))
    assert overlay(machine) == root
    target = root / "targets/x86_64-linux"
    assert real(target / "lib/libcudart.so") == source / "lib/libcudart.so.13"
    assert real(target / "include") == source / "include"
    assert (root / "version.txt").read_text() == "CUDA Version 13.0.88\n"
    assert json.loads((root / "version.json").read_text())["cuda"]["version"] == "13.0.88"
    machine.set(CUDA_HOME=target)
    assert machine.roots() == [source]


def test_a_full_disk_leaves_no_part_of_an_overlay(machine):
    """The store runs out of files at each stage in turn, and then of room for their content."""
    machine.wheels("13.0.88")
    (store := machine.root / "store").mkdir()
    machine.set(CUDAUP_HOME=store)
    limits = ["nr_inodes=3", "nr_inodes=12", "nr_inodes=28", "size=4k", "size=8k", "size=1m"]
    result = in_mount_namespace(
        machine,
        f"""
        for limit in {" ".join(limits)}; do
            mount -t tmpfs -o $limit none "$CUDAUP_HOME"
            nvcc=$("$@" which nvcc --arch 90)
            test -s "${{nvcc%/bin/nvcc}}/lib64/stubs/libcuda.so"
            echo "${{nvcc%%/overlays/*}}" $(find "$CUDAUP_HOME" -mindepth 3 -maxdepth 3 | wc -l)
        done
        """,
    )
    cache = machine.root / "home/.cache/cudaup"
    assert result.stdout.splitlines() == [*[f"{cache} 0"] * 5, f"{store} 1"]


def test_an_earlier_overlay_serves_where_nothing_can_be_written(machine, monkeypatch):
    machine.wheels("13.0.88")
    as_released(root := overlay(machine))

    def refuse(*_):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(os, "symlink", refuse)
    assert overlay(machine, consumers="nvcc") == root

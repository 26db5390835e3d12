"""`cudaup hook`, in real virtual environments beside fake toolkits."""

import ast
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import venv
from pathlib import Path

import pytest
from support.machine import FakeMachine, Result, consumer, findings, link, script, write
from support.namespaces import in_mount_namespace

import cudaup

SHOW = "import os; print(ascii(dict(os.environ)))"
IN_CHILD = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {SHOW!r}])"
PTXAS = "TRITON_PTXAS_PATH"


class Hooked(FakeMachine):
    """Triton 3.4 in an environment without cudaup, and toolkits that only variables lead to."""

    def __init__(self, root):
        super().__init__(root)
        self.python = self.own_python()
        self.triton("3.4.0")
        self.ptxas = str(self.wheels("12.9.86") / "bin/ptxas")
        del self.environ["PYTHONPATH"]
        # An empty environment would otherwise lead to the real home.
        self.set(CUDAUP_CACHE_DIR=root / "cache", CUDAUP_NO_SYSTEM=1)

    def install(self, *flags):
        done = self.cli("hook", "install", *flags)
        assert done.returncode == 0, done.stderr

    def separate_cudaup(self):
        """One that can be taken away, and that notes each of its starts."""
        venv.create(prefix := self.root / "tool", symlinks=True)
        [site] = prefix.glob("lib/*/site-packages")
        give_cudaup(site)
        self.starts = write(self.root / "starts")
        write(site / "count.pth", f"import os; open({str(self.starts)!r}, 'a').write('x')")
        return [prefix / "bin/python", "-m", "cudaup"], site

    def start(self, code=SHOW, *flags, **environ):
        """By its path, from /, and with no variables but these."""
        command = [self.python, *flags, "-c", code]
        done = subprocess.run(command, env=environ, cwd="/", capture_output=True, text=True)
        return Result(done.returncode, done.stdout, done.stderr)

    def sees(self, *arguments, **environ):
        done = self.start(*arguments, **environ)
        assert (done.returncode, done.stderr) == (0, "")
        return ast.literal_eval(done.stdout)

    def status(self):
        done = self.cli("hook", "status", "--json")
        return done.returncode, json.loads(done.stdout)


def give_cudaup(site):
    link(site / "cudaup", Path(cudaup.__file__).parent)
    write(site / "dependencies.pth", sysconfig.get_path("purelib"))


@pytest.fixture
def hooked(tmp_path):
    return Hooked(tmp_path.resolve())


def files_of(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_every_start_and_its_children_get_the_plan_until_it_is_removed(hooked):
    before = files_of(hooked.root / "venv")
    assert PTXAS not in hooked.sees()
    hooked.install("--arch", "B300")
    assert "No module named 'cudaup'" in hooked.start("import cudaup").stderr
    seen = hooked.sees()
    assert seen[PTXAS] == hooked.ptxas
    assert not {"CUDAUP_PATH", "CUDAUP_HOME", "CUDAUP_NO_HOOK"} & set(seen)
    assert hooked.sees(IN_CHILD) == hooked.sees(SHOW, "-I") == seen
    assert hooked.start(f"import os; os.system('echo ${PTXAS}')").stdout.strip() == hooked.ptxas
    assert PTXAS not in hooked.sees(CUDAUP_NO_HOOK="1")
    assert PTXAS in hooked.sees(CUDAUP_NO_HOOK="0")

    assert hooked.cli("hook", "remove").returncode == 0
    assert files_of(hooked.root / "venv") == before
    assert list(hooked.root.glob("cache/cudaup-plans/*/*")) == []
    assert "has no hook" in hooked.cli("hook", "remove").stderr


def test_it_remembers_the_pin_and_where_the_environment_pointed(hooked, monkeypatch):
    hooked.toolkit("13.0.88")
    module = hooked.toolkit("12.8.93", "modules/cuda")
    hooked.set(CUDA_HOME=module, CUDAUP_FOR="triton,nvcc")
    pin = write(hooked.root / "project/cudaup.toml", 'arch = "90"')
    monkeypatch.chdir(pin.parent)
    hooked.install()
    path = str(hooked.bin)
    seen = hooked.sees(PATH=path)
    assert (seen["CUDAARCHS"], seen["PATH"]) == ("90", f"{module}/bin:{path}")
    write(pin, 'arch = "103"')
    done = hooked.start(PATH=path)
    assert ast.literal_eval(done.stdout)[PTXAS] == hooked.ptxas
    assert "skipping the toolkit that the hook remembers" in done.stderr
    pin.unlink()
    [line] = hooked.start(PATH=path).stderr.splitlines()
    assert f"the pin in {pin.parent} is gone" in line


def test_a_stale_plan_is_made_again_once(hooked):
    tool, _ = hooked.separate_cudaup()
    assert hooked.spawn("hook", "install", "--arch", "103", program=tool).returncode == 0
    modules = "import sys; print(sorted(sys.modules))"
    hooked.triton("3.6.0")
    hooked.starts.write_text("")
    planning = hooked.sees(modules)
    once = hooked.starts.read_text()
    assert once
    assert hooked.sees(modules) == planning
    assert PTXAS not in hooked.sees(IN_CHILD, SLURM_JOB_ID="7")
    assert hooked.starts.read_text() == once


def test_ranks_that_start_together_share_one_plan(hooked):
    hooked.install("--arch", "103")
    newer = hooked.toolkit("12.9.86", "wheels-12.9.86/other")
    shutil.rmtree(hooked.root / "wheels-12.9.86/nvidia")
    hooked.calls()
    command = [hooked.python, "-c", f"import os; print(os.environ[{PTXAS!r}])"]
    ranks = [subprocess.Popen(command, env={}, stdout=subprocess.PIPE, text=True) for _ in range(3)]
    assert {rank.communicate()[0] for rank in ranks} == {f"{newer}/bin/ptxas\n"}
    assert hooked.calls().count(f"{newer}/bin/nvcc") == 1


def test_an_explicit_run_outranks_it_also_with_cudaup_in_the_same_environment(hooked):
    give_cudaup(hooked.site)
    inside = [hooked.python, "-m", "cudaup"]
    done = hooked.spawn("hook", "install", "--arch", "103", "--toolkit", "12.9", program=inside)
    assert done.returncode == 0, done.stderr
    assert hooked.sees()[PTXAS] == hooked.ptxas

    def under(*flags):
        done = hooked.spawn("run", *flags, "--", hooked.python, "-c", IN_CHILD, program=inside)
        return ast.literal_eval(done.stdout)

    seen = under("--arch", "90")
    assert (seen["CUDAARCHS"], seen.get(PTXAS), seen.get("CUDAUP_TOOLKIT")) == ("90", None, None)
    # Even a plan that changes nothing.
    hooked.environ.pop("CUDAUP_PATH")
    assert set(under()) - {"LC_CTYPE"} == {*hooked.hermetic(), "CUDAUP_APPLIED"}


def test_a_child_in_another_hooked_environment_gets_its_own_plan(hooked):
    hooked.install("--arch", "103", "--toolkit", "12.9")
    venv.create(other := hooked.root / "other", symlinks=True)
    hooked.install("--python", other, "--arch", "90")
    seen = hooked.sees(IN_CHILD.replace("sys.executable", repr(f"{other}/bin/python")))
    assert (seen["CUDAARCHS"], seen.get(PTXAS), seen.get("CUDAUP_TOOLKIT")) == ("90", None, None)


def test_a_start_never_downloads(hooked, index):
    hooked.set(CUDAUP_PACKAGES=index, CUDAUP_HOME=hooked.root / "store")
    hooked.install("--arch", "90", "--toolkit", "13.0", "--install")
    assert hooked.cli("uninstall", "13.0").returncode == 0
    done = hooked.start(CUDAUP_PACKAGES=str(index))
    [line] = done.stderr.splitlines()
    assert "is not on this machine" in line
    assert list(hooked.root.glob("store/toolkits/*/13*")) == []
    assert "cudaup install 13.0" in findings(hooked.doctor())["hook-not-working"]["fix"]


@pytest.mark.parametrize("fault", ["python", "package", "folder", "hang", "settings", "cache"])
def test_python_starts_with_at_most_one_line_whatever_fails(hooked, fault):
    tool, site = hooked.separate_cudaup()
    assert hooked.spawn("hook", "install", "--arch", "103", program=tool).returncode == 0
    if fault == "python":
        shutil.rmtree(hooked.root / "tool")
    elif fault == "package":
        (site / "cudaup").unlink()
        (site / "dependencies.pth").unlink()
    elif fault == "folder":
        shutil.rmtree(hooked.site / "_cudaup_hook")
    elif fault == "hang":
        write(site / "hang.pth", "import signal; signal.pause()")
        code = hooked.site / "_cudaup_hook/__init__.py"
        code.write_text(code.read_text().replace(", 60)", ", 0.1)").replace(", 60.0)", ", 0.1)"))
        shutil.rmtree(code.parent / "__pycache__")
    elif fault == "settings":
        write(hooked.site / "_cudaup_hook/settings.json", "{")
    else:
        for file in hooked.root.glob("cache/**/*"):
            if file.is_file():
                file.write_bytes(b"\xff" * 100)
        assert hooked.sees()[PTXAS] == hooked.ptxas
        return
    done = hooked.start()
    [line] = done.stderr.splitlines()
    assert (done.returncode, PTXAS in done.stdout) == (0, False)
    assert line.startswith("cudaup: warning: the hook has no plan: ")
    closed = hooked.spawn("-c", '"$0" -c "" <&- >&- 2>&-', hooked.python, program=["/bin/sh"])
    assert closed.returncode == 0
    status, report = hooked.status()
    assert (status, report["state"]) == (1, "broken")
    if fault == "folder":
        assert PTXAS not in hooked.sees(CUDAUP_NO_HOOK="1")
        assert hooked.cli("hook", "remove").returncode == 0
        assert PTXAS not in hooked.sees()
        assert not list(hooked.site.glob("*cudaup*"))
    if fault == "python":
        script(hooked.bin / "cudaup", f'exec {sys.executable} -m cudaup "$@"')
        hooked.paste(findings(hooked.doctor())["hook-not-working"]["fix"])
        assert hooked.sees()[PTXAS] == hooked.ptxas


def test_warnings_take_one_line_and_children_do_not_repeat_it(hooked):
    hooked.install()
    [line] = hooked.start(IN_CHILD, CUDA_HOME="/gone", CUDA_VISIBLE_DEVICES="").stderr.splitlines()
    assert line.startswith("cudaup: warning: CUDA_HOME")
    assert line.endswith("(and 1 more in `cudaup hook status`)")
    hooked.install("--quiet")
    assert "CUDA_HOME" not in hooked.sees(CUDA_HOME="/gone")


def test_status_and_doctor_show_it(hooked):
    assert (hooked.status()[0], hooked.status()[1]["state"]) == (1, "absent")
    report = hooked.doctor("--arch", "103")
    assert ("arch-too-new" in findings(report), "hook" in report) == (True, False)
    hooked.install("--for", "triton")
    report = hooked.doctor("--arch", "103")
    assert (findings(report), report["hook"]["state"]) == ({}, "active")
    assert consumer(report, "triton")["uses"]["ptxas"]["path"] == hooked.ptxas
    assert "\nHook: active\n" in hooked.cli("doctor").stdout

    hooked.install("--arch", "103")
    status, report = hooked.status()
    assert (status, report["choice"], report["warnings"]) == (0, ["--arch", "sm_103"], [])
    assert report["set"][PTXAS] == hooked.ptxas
    assert f"{PTXAS}={hooked.ptxas}\n" in hooked.cli("hook", "status").stdout
    with (hooked.site / "_cudaup_hook/__init__.py").open("a") as file:
        file.write("# of another release\n")
    assert "install it again" in hooked.status()[1]["warnings"][0]
    hooked.set(CUDAUP_NO_HOOK=1)
    report = hooked.doctor("--arch", "103")
    assert ("arch-too-new" in findings(report), report["hook"]["state"]) == (True, "off")


def test_exact_reaches_the_python_that_is_starting(hooked):
    hooked.install("--arch", "90", "--exact", "-q")
    code = "import sys; print(any(hasattr(each, 'is_cudaup_hook') for each in sys.meta_path))"
    assert (hooked.sees(code), hooked.sees(code, CUDAUP_NO_HOOK="1")) == (True, False)


def test_a_read_only_image(hooked):
    hooked.install("--arch", "103")
    shutil.rmtree(hooked.root / "cache/cudaup-plans")
    lines = f"""
        mount --bind {hooked.root} {hooked.root}; mount -o remount,bind,ro {hooked.root}
        env -i TMPDIR={hooked.root} {hooked.python} -c "{SHOW}"
        mount -t tmpfs none {hooked.bin}
        env -i TMPDIR={hooked.bin} {hooked.python} -c "{SHOW}"
        ls {hooked.bin}/cudaup-*/cudaup-plans/*/* | wc -l
    """
    done = in_mount_namespace(hooked, lines)
    *seen, saved = map(ast.literal_eval, done.stdout.splitlines())
    assert ([each[PTXAS] for each in seen], saved, done.stderr) == ([hooked.ptxas] * 2, 1, "")


def test_it_warns_of_what_a_services_user_could_not_read():
    # pytest's own folders are closed to other users.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        hooked = Hooked(Path(folder).resolve())
        hooked.wheels("13.0.88", hooked.site)  # nvcc gets an overlay of these, in the store
        (home := hooked.root / "home").mkdir(exist_ok=True)

        def closed(root_mode, home_mode):
            hooked.root.chmod(root_mode)
            home.chmod(home_mode)
            said = hooked.cli("hook", "install", "--arch", "90", "--for", "nvcc").stderr
            return f"cannot enter {home}, which holds the store" in said

        assert closed(0o755, 0o700)
        assert not closed(0o755, 0o755)
        assert not closed(0o700, 0o700)


def test_the_reasons_for_a_refused_plan_are_lines_of_their_own(hooked):
    hooked.install("--arch", "103", "--for", "triton")
    os.unlink(hooked.ptxas)
    assert "\n  CUDA 12.8.93 at " in findings(hooked.doctor())["hook-not-working"]["evidence"]
    assert re.search(r"\n {10,}CUDA 12.8.93 at ", hooked.cli("hook", "status").stdout)


def test_odd_paths_stay_text_and_a_strict_umask_hides_nothing(tmp_path):
    hooked = Hooked(tmp_path.resolve())
    odd = hooked.root / "a b'\"\\1\né$(x)"
    hooked.set(CUDAUP_CACHE_DIR=odd / "cache")
    hooked.python = hooked.python.parents[1].rename(hooked.root / "v é'\\g<0>") / "bin/python"
    mask = os.umask(0o077)
    try:
        hooked.install("--python", hooked.python, "--arch", "103")
    finally:
        os.umask(mask)
    assert hooked.sees()[PTXAS] == hooked.ptxas
    assert list(odd.glob("cache/cudaup-plans/*/*"))
    written = [p for p in hooked.python.parents[1].rglob("*") if "cudaup" in p.name + p.parent.name]
    assert {path.stat().st_mode & 0o444 for path in written} == {0o444}


def test_bad_requests_change_nothing(hooked):
    before = files_of(hooked.root / "venv")
    for words, status, text in [
        ("install --toolkit 11", 3, "is not on this machine"),
        ("install --arch nope", 2, "nope"),
        ("install --python /gone", 2, "no Python at"),
        ("install --json", 2, "--json is for"),
        ("status --arch 90", 2, "takes only --python"),
        ("uninstall", 2, "invalid choice"),
    ]:
        done = hooked.cli("hook", *words.split())
        assert (done.returncode, text in done.stderr) == (status, True), done.stderr
    assert files_of(hooked.root / "venv") == before
    hooked.system = "windows"
    assert hooked.cli("hook", "status").returncode == 3


def test_a_shared_python_must_be_named(machine):
    base = Path(sys.base_prefix)
    if (base / "conda-meta").exists():
        pytest.skip("the tests' base Python is a conda environment")
    link(machine.bin / "python", base / "bin/python3")
    # The toolkit is missing, so nothing would be written even without the check.
    done = machine.cli("hook", "install", "--toolkit", "11")
    assert (done.returncode, "Name the environment with --python" in done.stderr) == (2, True)


def test_the_joined_modules_share_no_name(hooked):
    hooked.install("--arch", "103")
    tree = ast.parse((hooked.site / "_cudaup_hook/__init__.py").read_text(), feature_version=(3, 9))
    names = [node.name for node in tree.body if hasattr(node, "name")]
    names += [t.id for node in tree.body for t in getattr(node, "targets", ())]
    assert {name for name in names if names.count(name) > 1} == {"TYPE_CHECKING"}

"""A real Slurm and a real Ray, in namespaces whose only network is loopback.

Ray asks cloud metadata addresses unless it is kept from them, so run anything that calls `ray.init`
through `Network.run`.
"""

import inspect
import json
import os
import shutil
import signal
import subprocess
import tempfile
import textwrap
from pathlib import Path

from support.machine import Result, write
from support.waiting import PATIENCE_SECONDS, wait_until

RAY = "ray==2.58.*"
_SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
_SET_UP = """
ip link set lo up
ip address add 127.0.0.2/8 dev lo  # without a second address, Slurm resolves none at all
mount --bind "$0" /etc/hosts
echo ready
read _
"""
_AS_HOST = (
    f'PATH={_SYSTEM_PATH} hostname "$1"; [ -z "$2" ] || /bin/mount --bind "$2" "$3"; '
    'shift 3; exec "$@"'
)


class Network:
    """Hosts on one loopback. Each has its own name, and its own `disk(name)` mounted at `local`.

    They share a process namespace, so all of them end with it, even if the tests are killed.
    """

    def __init__(self):
        # Not under pytest's folder, which is too long for the path of a socket.
        self.folder = Path(tempfile.mkdtemp(prefix="net", dir="/tmp"))
        self.local = self.folder / "local"
        self.local.mkdir()
        self._started = []
        hosts = write(self.folder / "hosts", "127.0.0.1 localhost login n1 n2 n3\n")
        as_root = ["--map-root-user"] if os.geteuid() else []
        self._holder = subprocess.Popen(
            [
                *("unshare", *as_root, "--net", "--uts", "--pid", "--mount-proc", "--kill-child"),
                # bash, as the first process, also reaps the orphans.
                *("bash", "-ec", _SET_UP, hosts),
            ],
            env={"PATH": _SYSTEM_PATH},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._holder.stdout.readline(), "this system allows no network namespace"
        spaces = f"/proc/{self._holder.pid}/ns"
        self._enter = [
            shutil.which("nsenter"),
            *([f"--user={spaces}/user", "--preserve-credentials"] if as_root else []),
            *(f"--net={spaces}/net", f"--mount={spaces}/mnt", f"--pid={spaces}/pid_for_children"),
        ]
        links = json.loads(self.run(["ip", "-json", "link"], {"PATH": _SYSTEM_PATH}).stdout)
        assert [link["ifname"] for link in links if "UP" in link["flags"]] == ["lo"]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._holder.communicate()
        for process in self._started:
            process.kill()
            process.communicate()
        shutil.rmtree(self.folder)

    def disk(self, host):
        (folder := self.folder / "disks" / host).mkdir(parents=True, exist_ok=True)
        return folder

    def _on(self, host, command, cwd):
        own = [shutil.which("unshare"), "--uts", "--mount", f"--wd={cwd or self.folder}"]
        words = ["/bin/sh", "-ec", _AS_HOST, "sh", host, self.disk(host), self.local, *command]
        return [*self._enter, *own, *map(str, words)]

    def run(self, command, environ, host="login", cwd=None):
        done = subprocess.run(
            self._on(host, command, cwd),
            env=environ,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )
        return Result(done.returncode, done.stdout, done.stderr)

    def start(self, command, environ, host="login"):
        """Leave it running. What it prints goes to `logs()`."""
        with (self.folder / f"{host}.log").open("a") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            process = subprocess.Popen(self._on(host, command, None), env=environ, **streams)
        self._started.append(process)
        return process

    def logs(self):
        return "\n".join(log.read_text()[-3000:] for log in sorted(self.folder.glob("*.log")))

    def processes(self, *parts):
        """The ids, as seen from outside, of its processes whose command line has all `parts`."""
        space, found = os.readlink(f"/proc/{self._holder.pid}/ns/pid_for_children"), []
        for folder in Path("/proc").glob("[0-9]*"):
            try:
                if os.readlink(folder / "ns/pid") == space:
                    line = (folder / "cmdline").read_text(errors="replace").replace("\0", " ")
                    found += [int(folder.name)] * all(part in line for part in parts)
            except OSError:  # it has ended, or is another user's
                continue
        return found

    def send(self, number, *parts):
        found = self.processes(*parts)
        assert found, parts
        for process in found:
            os.kill(process, number)


_SLURM_CONF = """\
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.sock
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/%n.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
ReturnToService=2
MessageTimeout=5
KillWait=2
SchedulerParameters=batch_sched_delay=0
GresTypes=gpu
NodeName=n1 NodeHostname=localhost NodeAddr=127.0.0.1 Port=17001 CPUs=2 Gres=gpu:1
NodeName=n2 NodeHostname=localhost NodeAddr=127.0.0.1 Port=17002 CPUs=2 Gres=gpu:1
PartitionName=all Nodes=ALL Default=YES State=UP
"""


class Slurm:
    """Nodes n1 and n2. A client needs `variables`."""

    def __init__(self, network):
        self.network, folder = network, network.folder
        assert shutil.which("slurmd", path=_SYSTEM_PATH), "install Slurm, as .ci/run does"
        conf = write(folder / "slurm.conf", _SLURM_CONF.format(folder=folder))
        write(folder / "gres.conf", "Name=gpu File=/dev/null\n")
        self.variables = {"SLURM_CONF": str(conf)}
        self._environ = {**self.variables, "PATH": _SYSTEM_PATH}
        write(folder / "munge.key", os.urandom(64).hex()).chmod(0o600)
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        munged = ["munged", "--foreground", "--force", f"--socket={folder}/munge.sock", *files]
        network.start(munged, self._environ, "localhost")
        wait_until((folder / "munge.sock").exists, network.logs)
        network.start(["slurmctld", "-D"], self._environ, "localhost")
        self.start_missing_nodes()

    def ask(self, *command):
        return self.network.run(command, self._environ).stdout

    def start_missing_nodes(self):
        for node in ("n1", "n2"):
            if not self.network.processes(f"slurmd -D -N {node}"):
                self.network.start(["slurmd", "-D", "-N", node], self._environ, node)
        self.wait_until_idle()

    def wait_until_idle(self):
        states = ("sinfo", "--noheader", "--Node", "--format=%t")
        wait_until(lambda: self.ask(*states).split() == ["idle"] * 2, self.network.logs)


_CALL = """
import json, sys, ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy as On
source, name, node = sys.argv[1:]
exec(source)
ray.init(address="auto", log_to_driver=False)
[identifier] = [n["NodeID"] for n in ray.nodes() if n["NodeName"] == node and n["Alive"]]
task = ray.remote(globals()[name]).options(scheduling_strategy=On(identifier, soft=False))
print("\\n" + json.dumps(ray.get(task.remote())))
"""


def _raylet_of(node):
    return "raylet/raylet ", f"--node-name={node} "


class Ray:
    """The Ray of a virtual environment. Its first node is the head, and its workers get `environ`.

    A client needs `variables`.
    """

    def __init__(self, network, venv, environ=None, nodes=("n1", "n2")):
        self.network, self.python, self._head = network, Path(venv) / "bin/python", nodes[0]
        home = network.folder / "ray-home"
        write(home / "ray_bootstrap_config.yaml", "max_workers: 0\n")  # or it looks for a cloud
        self.variables = {
            "HOME": str(home),
            "RAY_ADDRESS": "127.0.0.1:6379",
            "RAY_TMPDIR": str(network.folder),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        }
        self._environ = {"PATH": _SYSTEM_PATH, **(environ or {}), **self.variables}
        self._nodes = nodes
        self.start_missing_nodes()

    def start_missing_nodes(self):
        for node in self._nodes:
            if not self.network.processes(*_raylet_of(node)):
                self.start_node(node)

    def start_node(self, node, prefix=()):
        program = Path(__file__).parents[1] / "programs/ray_node.py"
        command = [self.python, program, node, "head" if node == self._head else "worker"]
        process = self.network.start([*prefix, *command], self._environ, node)
        assert process.wait(PATIENCE_SECONDS) == 0, self.network.logs()

    def stop_node(self, node):
        self.network.send(signal.SIGTERM, *_raylet_of(node))
        wait_until(lambda: not self.network.processes(*_raylet_of(node)))

    def call(self, function, node=None, **variables):
        """Run a function in a worker, and return its result through JSON.

        Only its source travels, so it takes no arguments and does its own imports.
        """
        source = textwrap.dedent(inspect.getsource(function))
        command = [self.python, "-c", _CALL, source, function.__name__, node or self._head]
        done = self.network.run(command, {**self._environ, **variables})
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout.splitlines()[-1])

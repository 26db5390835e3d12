"""Windows as an injected platform. real/test_windows_real.py checks the wheels' layout."""

import json
import os
import subprocess
import sys
import zipfile

from support import recorded, toolchains
from support.machine import FakeMachine, script, write

# The files that matter to cudaup in NVIDIA's win_amd64 wheels, by major version and package.
WHEELS = {
    12: {
        "nvidia_cuda_nvcc_cu12": (
            "cuda_nvcc/bin/ptxas.exe cuda_nvcc/nvvm/bin/nvvm64_40_0.dll "
            "cuda_nvcc/nvvm/libdevice/libdevice.10.bc cuda_nvcc/include/crt/host_config.h"
        ),
        "nvidia_cuda_runtime_cu12": (
            "cuda_runtime/bin/cudart64_12.dll cuda_runtime/include/cuda.h "
            "cuda_runtime/lib/x64/cudart.lib"
        ),
        "nvidia_cuda_nvrtc_cu12": (
            "cuda_nvrtc/bin/nvrtc64_120_0.alt.dll cuda_nvrtc/bin/nvrtc64_120_0.dll "
            "cuda_nvrtc/bin/nvrtc-builtins64_129.dll"
        ),
        "nvidia_nvjitlink_cu12": "nvjitlink/bin/nvJitLink_120_0.dll",
    },
    13: {
        "nvidia_cuda_nvcc": (
            "cu13/bin/nvcc.exe cu13/bin/nvcc.profile cu13/bin/nvlink.exe cu13/bin/ptxas.exe"
        ),
        "nvidia_nvvm": (
            "cu13/bin/x86_64/nvvm64_40_0.dll cu13/nvvm/bin/cicc.exe "
            "cu13/nvvm/libdevice/libdevice.10.bc"
        ),
        "nvidia_cuda_crt": "cu13/include/crt/host_config.h",
        "nvidia_cuda_runtime": (
            "cu13/bin/x86_64/cudart64_13.dll cu13/include/cuda.h cu13/lib/x64/cudart.lib"
        ),
        "nvidia_cuda_nvrtc": (
            "cu13/bin/x86_64/nvrtc64_130_0.dll cu13/bin/x86_64/nvrtc-builtins64_134.dll"
        ),
        "nvidia_nvjitlink": "cu13/bin/x86_64/nvJitLink_130_0.dll",
        "nvidia_cuda_tileiras": "cu13/bin/tileiras.exe",
    },
}
# By the first series that refuses it.
_TOO_NEW_MSVC = {(11, 8): 1940, (12, 4): 1950, (13, 2): 1960}


class FakeWindows(FakeMachine):
    """Its variables are spelt as Windows spells them, in mixed case."""

    def __init__(self, root):
        super().__init__(root)
        self.system = "windows"
        self.programs = root / "Program Files"
        for name in ("HOME", "TMPDIR"):
            del self.environ[name]
        self.set(Path=self.environ.pop("PATH"), ProgramFiles=self.programs)
        self.set(UserProfile=root / "home", LocalAppData=root / "local", Temp=root / "tmp")
        self.set(SystemRoot=root / "Windows")
        self.cl(self.bin, "19.38")

    def put_on_path(self, folder):
        self.set(Path=f"{folder};{self.environ['Path']}")

    def search(self, folder):
        self.set(CUDAUP_PATH=";".join(filter(None, [self.environ.get("CUDAUP_PATH"), str(folder)])))

    def cl(self, folder, version, cpu="x64"):
        banner = f"Microsoft (R) C/C++ Optimizing Compiler Version {version}.33130 for {cpu}"
        return script(folder / "cl.exe", f"printf '%s\\r\\n' '{banner}' >&2")

    def visual_studio(self, version):
        toolset = f"Microsoft Visual Studio/2022/Community/VC/Tools/MSVC/14.{version[3:]}"
        return self.cl(self.programs / toolset / "bin/Hostx64/x64", version)

    def file(self, path, build):
        if path.suffix == ".exe" and path.stem != "cicc":
            return self.program(path, build)
        limit = recorded.lookup(_TOO_NEW_MSVC, build)
        texts = {
            "cuda.h": recorded.cuda_header(build),
            "host_config.h": f"#if _MSC_VER < 1920 || _MSC_VER >= {limit}\n",
        }
        return write(path, texts.get(path.name, recorded.banner(build) + "\0"), executable=True)

    def wheels(self, build, site=None):
        if not site:
            self.search(site := self.root / f"wheels-{build}")
        major = recorded.series(build)[0]
        for package, files in WHEELS[major].items():
            if "tileiras" not in package or recorded.series(build) >= (13, 1):
                self.distribution(package, build, site)
                for name in files.split():
                    self.file(site / "nvidia" / name, build)
        return site / "nvidia" / ("cu13" if major == 13 else "cuda_nvcc")

    def toolkit(self, build, at=None):
        """NVIDIA's installer layout, by default in the installer's place."""
        major, minor = recorded.series(build)
        usual = self.programs / f"NVIDIA GPU Computing Toolkit/CUDA/v{major}.{minor}"
        root = self.root / (at or usual)
        dlls = "bin/x64" if major >= 13 else "bin"
        names = (
            "bin/nvcc.exe bin/nvcc.profile bin/nvlink.exe bin/ptxas.exe nvvm/bin/cicc.exe "
            "nvvm/libdevice/libdevice.10.bc include/cuda.h include/crt/host_config.h "
            f"lib/x64/cudart.lib nvvm/{dlls}/nvvm64_40_0.dll {dlls}/cudart64_{major}.dll "
            f"{dlls}/nvrtc64_{major}0_0.dll {dlls}/nvrtc-builtins64_{major}{minor}.dll"
        )
        for name in names.split() + ["bin/tileiras.exe"] * ((major, minor) >= (13, 1)):
            self.file(root / name, build)
        return root

    def conda(self, build, at="conda"):
        library = self.toolkit(build, f"{at}/Library")
        write(library.parent / f"conda-meta/cuda-nvvm-tools-{build}-h0_1.json")
        for name in ("bin/cmake.exe", "bin/libcurl.dll", "lib/zlib.lib"):
            script(library / name, "exit 1")
        self.search(library.parent)
        return library

    def python(self, path, site):
        """A working interpreter under a Windows name, which has `site` on its path."""
        return script(path, f'PYTHONPATH="{site}" exec "{sys.executable}" "$@"')

    def changes(self, *flags):
        return self.cli("env", "--json", *flags).json["set"]

    def apply(self, *flags):
        """Do as a shell does, which keeps each variable's spelling."""
        plan = self.cli("env", "--json", *flags).json
        spelt = {name.upper(): name for name in self.environ}
        self.environ.update({spelt.get(name, name): text for name, text in plan["set"].items()})
        for name in plan["unset"]:
            del self.environ[spelt[name]]
        return plan


def used(plan, consumer, tool):
    [role] = [each for each in plan["consumers"] if each["name"] == consumer]
    assert role["problem"] is None
    return role["uses"][tool]["path"]


def real_wheels(name, *requirements):
    """A folder with these win_amd64 wheels unpacked, but with their programs and DLLs empty."""

    def fill(folder):
        pip = [toolchains.python(), "-m", "pip", "download", "--quiet", "--no-cache-dir"]
        options = ["--no-deps", "--only-binary", ":all:", "--platform", "win_amd64", "-d", folder]
        done = subprocess.run([*pip, *options, *requirements], capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        contents = {}
        for path in list(folder.glob("*.whl")):
            with zipfile.ZipFile(path) as wheel:
                names = contents[path.name.partition("-")[0]] = wheel.namelist()
                for each in names:
                    kept = os.path.basename(each) in ("cuda.h", "host_config.h")
                    if not each.endswith("/"):
                        write(folder / each).write_bytes(wheel.read(each) if kept else b"")
            path.unlink()
        write(folder / "contents.json", json.dumps(contents))

    return toolchains._once(f"windows-{name}", fill)

"""The build cache never serves what a fresh build would not make. nvcc, gcc and ld are real."""

import os
import random
import re
import shutil
import subprocess

import pytest
from support import toolchains
from support.builds import build
from support.machine import link, script, write

import cudaup

KERNEL = "__global__ void k(int *x) { *x = V; }\n"
MAIN = 'extern "C" int f();\nint main() { return f(); }\n'


@pytest.fixture
def bench(bench, monkeypatch):
    bench.put_on_path(toolchains.cuda("13.4.2") / "bin")
    monkeypatch.chdir(bench.root)
    return bench


def define(path, value):
    return write(path, f"#define V {value}\n")


def relink(path, target):
    path.unlink(missing_ok=True)
    link(path, target)


def value(bench, *flags, source="k.cu"):
    ptx = build(bench, source, kind="ptx", arch=90, flags=flags).read_text()
    return int(re.search(r"\b70\d\d\b(?=;)", ptx)[0])


def archive(path, returns, letters="rc"):
    source = write(path.with_suffix(".c"), f"int f(void) {{ return {returns}; }}")
    subprocess.run(["gcc", "-c", source, "-o", path.with_suffix(".o")], check=True)
    if "T" not in letters or not path.exists():
        subprocess.run(["ar", letters, path, path.with_suffix(".o")], check=True)


def status(bench, *flags, sources="main.cpp"):
    made = build(bench, sources, kind="executable", arch=90, flags=flags)
    return bench.bare(made).returncode


@pytest.mark.parametrize("way", ["-isystem", "-I", "CPLUS_INCLUDE_PATH"])
def test_a_swapped_link_to_a_folder_of_headers(bench, way):
    write(bench.root / "k.cu", f"#include <v.h>\n{KERNEL}")
    flags = [way, bench.root / "current"] if way.startswith("-") else []
    bench.set(**{} if flags else {way: bench.root / "current"})
    for number in (1, 2):
        define(bench.root / f"lib-{number}/v.h", 7000 + number)
    for number in (1, 2, 1):
        relink(bench.root / "current", f"lib-{number}")
        assert value(bench, *flags) == 7000 + number


@pytest.mark.parametrize(
    ("included", "flags", "first", "hiding"),
    [
        ('"../common/x.h"', "-Ib", "b/v.h", "common/v.h"),
        ("<p/q/r/s/v.h>", "-Ia -Ib", "b/p/q/r/s/v.h", "a/p/q/r/s/v.h"),
        ("<v.h>", "-Xcompiler -isystema -Xcompiler -isystemb", "b/v.h", "a/v.h"),
    ],
)
def test_a_new_header_that_hides_another(bench, included, flags, first, hiding):
    write(bench.root / "src/k.cu", f"#include {included}\n{KERNEL}")
    write(bench.root / "common/x.h", '#include "v.h"\n')
    (bench.root / "a").mkdir()
    for path, number in ((first, 7001), (hiding, 7002)):
        define(bench.root / path, number)
        assert value(bench, *flags.split(), source="src/k.cu") == number


def test_a_header_that_only_has_include_asks_about(bench):
    choice = '#if __has_include("x.h")\n#define V 7002\n#else\n#define V 7001\n#endif\n'
    write(bench.root / "k.cu", choice + KERNEL)
    assert value(bench) == 7001
    write(bench.root / "x.h")
    assert value(bench) == 7002


@pytest.mark.parametrize(
    ("flags", "outer"), [("-Xcompiler @o.rsp", "@p.rsp"), ("-optf o.rsp", "-optf p.rsp")]
)
def test_a_nested_response_file(bench, flags, outer):
    write(bench.root / "k.cu", KERNEL)
    write(bench.root / "o.rsp", outer)
    for number in (7001, 7002):
        write(bench.root / "p.rsp", f"-DV={number}")
        assert value(bench, *flags.split()) == number


@pytest.mark.parametrize(
    "flags",
    [
        "-Ll -lf",
        "-Ll -Xlinker --whole-archive,-lf,--no-whole-archive",
        "-Xlinker @link.rsp",
        "-Ll -lscript",
        "-lf",
    ],
)
def test_a_library_however_it_is_named(bench, flags):
    write(bench.root / "main.cpp", MAIN)
    write(bench.root / "link.rsp", "l/libf.a")
    write(bench.root / "l/libscript.so", "INPUT(-lf)")
    bench.set(LIBRARY_PATH=bench.root / "l")
    for number in (41, 42):
        archive(bench.root / "l/libf.a", number)
        assert status(bench, *flags.split()) == number


def test_a_new_library_that_hides_another_and_a_thin_archives_member(bench):
    write(bench.root / "main.cpp", MAIN)
    (bench.root / "a").mkdir()
    for path, number, letters in (("b", 41, "rc"), ("a", 42, "rcT"), ("a", 43, "rcT")):
        archive(bench.root / path / "libf.a", number, letters)
        # Through -Xlinker, since nvlink fails on a thin archive.
        assert status(bench, "-La", "-Lb", "-Xlinker", "-lf") == number


@pytest.mark.parametrize(
    "directive",
    [
        r'".incbin \"n.bin\""',
        r'".INCBIN \"n.bin\""',
        r'".inc" "bin \"n.bin\""',
        '".inc"' + "\n" * 20 + r'"bin \"n.bin\""',
        r'"\x2einc\142in \"n.bin\""',
        r'".include\t\"n.s\""',
        'R"(.include "n.s")"',
        'R"x(\n.include "n.s"\n)x"',
        r'".irp end,bin\n.inc\\end \"n.bin\"\n.endr"',
    ],
)
def test_a_file_that_the_assembler_reads(bench, directive):
    data = f"""char quote = '"'; asm(".data\\nn: " {directive} "\\n.text");"""
    write(bench.root / "main.cpp", data + "\nextern char n;\nint main() { return n; }")
    for letter in "AB":
        write(bench.root / "n.bin", letter)
        write(bench.root / "n.s", f".byte {ord(letter)}\n")
        assert status(bench) == ord(letter)


def test_a_member_named_like_a_directive_is_cached(bench):
    source = "#include <cuda_fp16.h>\n#include <iostream>\nstruct { int include; } o;\n"
    write(bench.root / "main.cu", source + "int main() { return o.include; }")
    assert len({build(bench, "main.cu", kind="object", arch=90) for _ in range(2)}) == 1


def test_source_that_is_copied_into_ptx(bench):
    write(bench.root / "k.cu", '#line 1 "gen.tpl"\n__global__ void k(int *x) { *x = 1; }\n')
    for text in ("first template", "second template"):
        write(bench.root / "gen.tpl", f"{text}\n")
        made = build(bench, "k.cu", kind="ptx", arch=90, flags="-lineinfo -src-in-ptx")
        assert text in made.read_text()


SIZE_OF_ENUM = "enum E { A };\nint main() { return sizeof(E); }"


@pytest.mark.parametrize("entry", ["tools", ""])
def test_host_tools_from_a_relative_path_entry(bench, entry):
    data = 'asm(".data\\nn: .byte N\\n.text");\nextern char n;\n'
    write(bench.root / "main.cpp", data + "int main() { return n; }")
    bench.set(PATH=f"{entry}:{bench.environ['PATH']}")
    for number in (41, 42):
        script(bench.root / entry / "as", f'exec {bench.bin}/as --defsym N={number} "$@"')
        assert status(bench) == number


@pytest.mark.parametrize("way", ["relative gcc", "variable", "response file"])
@pytest.mark.parametrize("source", ["main.cpp", "main.cu"])
def test_flags_that_a_wrapper_gives_the_host_compiler(bench, way, source):
    write(bench.root / source, SIZE_OF_ENUM)
    added = "$SITE_FLAGS" if way == "variable" else f"@{bench.root}/site.flags"
    flags = ["-ccbin", script(bench.root / "site/c++", f'exec g++ {added} "$@"')]
    if way == "relative gcc":
        flags = []
        bench.set(PATH=f"tools:{bench.environ['PATH']}")
    for flag, size in (("-O0", 4), ("-fshort-enums", 1)):
        script(bench.root / "tools/gcc", f'exec {bench.bin}/gcc {flag} "$@"')
        write(bench.root / "site.flags", flag)
        bench.set(SITE_FLAGS=flag)
        assert status(bench, *flags, sources=source) == size


@pytest.mark.parametrize("added", ["$SITE_FLAGS", "@site.flags"])
def test_flags_that_a_wrapper_gives_the_linker(bench, added):
    write(bench.root / "main.cpp", "int main() {}")
    flags = ["-ccbin", script(bench.root / "site/c++", f'exec g++ {added} "$@"')]
    for folder in ("/first/lib", "/second/lib"):
        write(bench.root / "site.flags", flag := f"-Wl,-rpath,{folder}")
        bench.set(SITE_FLAGS=flag)
        made = build(bench, "main.cpp", kind="executable", arch=90, flags=flags)
        assert folder.encode() in made.read_bytes()


def test_flags_that_clang_takes_from_its_variable(bench):
    write(bench.root / "my main.cpp", SIZE_OF_ENUM)
    options = {"kind": "object", "arch": 90, "flags": ["-ccbin", toolchains.clang()]}
    plain = build(bench, "my main.cpp", **options)
    assert build(bench, "my main.cpp", **options) == plain
    bench.set(CCC_OVERRIDE_OPTIONS="#+-fshort-enums")
    assert build(bench, "my main.cpp", **options).read_bytes() != plain.read_bytes()


def test_a_header_of_a_host_source(bench):
    write(bench.root / "main.cpp", "#include <v.h>\nint main() { return V; }")
    for folder, number in (("b", 41), ("a", 42)):
        define(bench.root / folder / "v.h", number)
        assert status(bench, "-Ia", "-Ib") == number


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("--kind executable -- -t2 -G -Xlinker -rpath,/x -Xcompiler -O2,-Wall,-fopenmp", None),
        ("--kind fatbin --arch 80 -- -Xptxas -v -lineinfo", None),
        ("--kind library", None),
        ("--kind shared -- -Xlinker --version-script=names", "of -Xlinker --version-script=names"),
        ("--kind object -- -Xcompiler @names.rsp", "of -Xcompiler @names.rsp"),
        ("--kind object -- -Xcompiler -fprofile-use", "of -Xcompiler -fprofile-use"),
    ],
)
def test_what_is_cached_and_why_the_rest_is_not(bench, words, reason):
    bench.set(CUDAUP_CACHE_DIR=bench.root / "my cache é")
    write(bench.root / "k.cu", "__global__ void k() {}\nint main() {}")
    write(bench.root / "names", "{ global: *; };")
    write(bench.root / "names.rsp", "-O2")
    command = ("build", "k.cu", "--arch", "90", "--json", "-v", *words.split())
    assert not bench.spawn(*command).json["cached"]
    again = bench.spawn(*command)
    assert again.json["cached"] == (not reason), again.stderr
    assert not reason or f"the result is not cached, because {reason}" in again.stderr


@pytest.mark.parametrize("major", [12, 13])
def test_a_build_with_threads_is_cached(bench, major):
    root = toolchains.conda_cuda("12.8") if major == 12 else toolchains.cuda("13.4.2")
    write(bench.root / "k.cu", '#include "v.h"\n__global__ void k() {}\nint main() { return V; }')
    command = ("build", "k.cu", "--arch", "80,86,90", "--kind", "executable", "--json")
    command += ("--toolkit", root, "--", "-t4")
    for number in (1, 2):
        define(bench.root / "v.h", number)
        assert [bench.spawn(*command).json["cached"] for _ in range(4)] == [False, True, True, True]


@pytest.mark.parametrize("output", ["alias.ptx", "h.inl", "table.def"])
def test_an_output_never_replaces_what_the_build_reads(bench, output):
    write(bench.root / "k.cu", '#include "h.inl"\n#include "table.def"\n')
    link(bench.root / "alias.ptx", "real.cu")
    files = [write(bench.root / name, "// mine\n") for name in ("real.cu", "h.inl", "table.def")]
    for cache in (False, True):
        with pytest.raises(cudaup.BadInputError, match=r"named like a source|also an input"):
            build(bench, "k.cu", kind="ptx", output=output, cache=cache)
    assert {file.read_text() for file in files} == {"// mine\n"}


class Tree:
    """Headers that hide each other, links to files and to folders, and response files."""

    FOLDERS = ("src", "a", "b", "one", "two", "a/p/q/r", "b/p/q/r", "one/p/q/r", "two/p/q/r")
    # A header includes only later ones, so there is no cycle.
    NAMES = ("x.h", "y.h", "z.h")
    SEARCHES = (
        "-I{}",
        "-isystem {}",
        "-Xcompiler -isystem{}",
        "-Xcompiler -idirafter,{}",
        "-Xcompiler -iquote,{}",
    )

    def __init__(self, bench, pick):
        self.root, self.pick, self.numbers = bench.root, pick, iter(range(7000, 8000))
        for folder in self.FOLDERS:
            (self.root / folder).mkdir(parents=True, exist_ok=True)
        for name in self.NAMES:  # so that every #include finds something
            write(self.root / "last" / name, self.header(name))
            write(self.root / "last/p/q/r" / name, self.header(name))
        uses = "".join(f"x[{n}] = {name[0].upper()};" for n, name in enumerate(self.NAMES))
        includes = "".join(map(self.include, self.NAMES))
        asks = "#if __has_include(<asked.h>)\nx[4] = 1;\n#endif\n"
        kernel = f"__global__ void k(int *x) {{ {uses} x[3] = R;\n{asks}}}"
        write(self.root / "src/k.cu", includes + kernel)
        self.outer = pick.choice(["-optf outer.rsp"] * 3 + ["-Xcompiler @outer.rsp"])
        write(self.root / "outer.rsp", "@inner.rsp" if "@" in self.outer else "-optf inner.rsp")
        self.edit_response_file()
        self.swap_folder()
        folders = pick.sample(["a", "b", self.root / "current"], 3)
        searches = [pick.choice(self.SEARCHES).format(folder) for folder in folders]
        self.flags = " ".join([*searches, self.outer, "-Xcompiler -idirafter,last"])
        if pick.random() < 0.3:
            bench.set(CPLUS_INCLUDE_PATH=self.root / "current")

    def include(self, name):
        return "#include " + self.pick.choice(['"{}"', "<{}>", "<p/q/r/{}>"]).format(name) + "\n"

    def header(self, name):
        later = self.NAMES[self.NAMES.index(name) + 1 :]
        macro = name[0].upper()
        text = f"#undef {macro}\n#define {macro} {next(self.numbers)}\n"
        return text + "".join(self.include(each) for each in later if self.pick.random() < 0.4)

    def place(self):
        path = self.root / self.pick.choice(self.FOLDERS) / self.pick.choice(self.NAMES)
        path.unlink(missing_ok=True)
        return path

    def add_headers(self):
        for _ in range(3):
            write(path := self.place(), self.header(path.name))

    def link_header(self):
        path = self.place()
        link(path, write(self.root / f"store/{next(self.numbers)}.h", self.header(path.name)))

    def remove_headers(self):
        for _ in range(6):
            self.place()

    def edit_keeping_size_and_time(self):
        for path in sorted(self.root.glob("last/**/*.h")):
            before = path.stat()
            path.write_text(re.sub(r"7\d{3}", str(next(self.numbers)), path.read_text()))
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    def swap_folder(self):
        now = os.path.realpath(self.root / "current")
        relink(self.root / "current", "one" if now.endswith("two") else "two")

    def exchange_folders(self):
        shutil.move(self.root / "a", self.root / "aside")
        shutil.move(self.root / "b", self.root / "a")
        shutil.move(self.root / "aside", self.root / "b")

    def edit_response_file(self):
        write(self.root / "inner.rsp", f"-DR={next(self.numbers)}")

    def toggle_asked_header(self):
        path = self.root / "last/asked.h"
        path.unlink() if path.exists() else write(path)

    def edit(self):
        edits = [self.add_headers, self.swap_folder] * 2 + [self.link_header, self.remove_headers]
        edits += [self.edit_keeping_size_and_time, self.exchange_folders]
        (edit := self.pick.choice([*edits, self.edit_response_file, self.toggle_asked_header]))()
        return edit.__name__


@pytest.mark.parametrize("seed", range(int(os.environ.get("CUDAUP_TEST_TREES", 6))))
def test_after_any_edit_the_cached_result_equals_a_fresh_one(bench, seed):
    tree = Tree(bench, random.Random(seed))
    options = {"kind": "ptx", "arch": 90, "flags": tree.flags}
    # A cache of its own, so that fresh builds add nothing to the one under test.
    elsewhere = {**bench.hermetic(), "CUDAUP_CACHE_DIR": str(bench.root / "other-cache")}
    history, results = [], set()
    for _ in range(10):
        cached = build(bench, "src/k.cu", **options)
        fresh = cudaup.build("src/k.cu", cache=False, environ=elsewhere, **options)
        assert cached.read_text() == fresh.read_text(), (tree.flags, history)
        results.add(cached.read_text())
        history.append(tree.edit())
    assert len(results) > 1, "no edit reached the result"
    last = build(bench, "src/k.cu", **options)
    assert (build(bench, "src/k.cu", **options) == last) == ("@" not in tree.flags)

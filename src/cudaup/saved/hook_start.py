"""What a hooked Python does as it starts: it applies the saved plan, or has cudaup make one."""

import marshal
import os
import sys

from .plan_file import PlanFile, is_on

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

NO_HOOK = "CUDAUP_NO_HOOK"
# Part of the hook's plan, so it goes when a later plan undoes that.
MARK = "CUDAUP_HOOK_APPLIED"
# Never really set. As a variable, it lets the Pythons of one environment share a plan file.
STARTED = "_CUDAUP_HOOK_STARTED"
_RESTARTED = "_CUDAUP_HOOK_RESTARTED"
# Installed hooks name this function, and read its last line as an Answer.
_PLANNER = (
    "import sys; sys.path.append(sys.argv.pop(1)); "
    "from cudaup.cli.hook_entry import main; sys.exit(main())"
)

# The changes to the environment, or None if there is no plan; what goes first on sys.path; and
# the line for stderr.
Answer = tuple["dict[str, str | None] | None", list[str], str]


def apply_plan(folder: str, python: str, library: str, cache: "str | None", timeout: float) -> None:
    """`python` and `library` are cudaup's own, and `folder` holds the hook's settings."""
    was_restarted = os.environ.pop(_RESTARTED, None)
    environ = dict(os.environ)
    if is_on(environ.get(NO_HOOK, "")) or has_other_plan(environ) or _is_cudaup():
        return
    environ[STARTED] = f"{'-E' if sys.flags.ignore_environment else ''} {sys.executable}"
    answer = plan_file(folder, cache, environ).recall(environ)
    if not answer:
        loaded = set(sys.modules)
        answer = _ask_cudaup(python, library, folder, environ, timeout)
        # A start that makes a plan must leave the program the same modules as any other.
        for name in set(sys.modules) - loaded:
            del sys.modules[name]
    changes, first, line = answer
    changed = {name: new for name, new in (changes or {}).items() if environ.get(name) != new}
    for name, new in changed.items():
        if new is None:
            del os.environ[name]
        else:
            os.environ[name] = new
    sys.path[:0] = [entry for entry in first if entry not in sys.path]
    # The loader has read this variable already.
    if changed.get("LD_LIBRARY_PATH") and not was_restarted:
        if _can_restart():
            _say(line)
            _restart()
        line = "cudaup: warning: this Python is already running, so only its children get --libs"
    # A child that has its parent's plan does not repeat its warnings.
    if changed or changes is None:
        _say(line)


def plan_file(folder: str, cache: "str | None", environ: "Mapping[str, str]") -> PlanFile:
    return PlanFile(("hook", folder), {**environ, "CUDAUP_CACHE_DIR": cache} if cache else environ)


def has_other_plan(environ: "Mapping[str, str]") -> bool:
    """Whether `cudaup run`, `cudaup env` or the like has made the plan in effect."""
    return bool(environ.get("CUDAUP_APPLIED")) and not environ.get(MARK)


def without_plan(reason: str) -> Answer:
    return None, [], f"cudaup: warning: the hook has no plan: {reason}. See `cudaup hook status`."


def _is_cudaup() -> bool:
    """cudaup must see the environment as it was given, also where it is installed beside a hook."""
    words: list[str] = getattr(sys, "argv", [])
    program, *arguments = words or [""]
    if program not in ("-m", "-c"):
        return os.path.basename(program) == "cudaup"
    word = "".join(getattr(sys, "orig_argv", [])[-1 - len(arguments) :][:1])
    return word in ("cudaup", "-mcudaup") if program == "-m" else "from cudaup.cli." in word


def _ask_cudaup(
    python: str, library: str, folder: str, environ: dict[str, str], timeout: float
) -> Answer:
    import subprocess

    command = [python, "-I", f"-Xutf8={sys.flags.utf8_mode}", "-c", _PLANNER, library, folder]
    passed = {name: value for name, value in environ.items() if name}
    try:
        process = subprocess.Popen(
            command,
            env={**passed, NO_HOOK: "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
    except OSError as error:
        return without_plan(f"cudaup's Python, {python!r}, cannot be started ({error.strerror})")
    try:
        said = process.communicate(timeout=timeout)[0]
        answer: Answer = marshal.loads(bytes.fromhex(said.split()[-1].decode()))
    except subprocess.TimeoutExpired:
        process.terminate()
        return without_plan(f"cudaup did not answer within {timeout:g} s")
    except (IndexError, ValueError, EOFError):
        return without_plan(f"the cudaup in {library!r} is gone or broken")
    return answer


def _can_restart() -> bool:
    """Only a Python that is a program of its own, and that has run none of the user's code."""
    frame = sys._getframe()
    while frame.f_back:
        frame = frame.f_back
    is_starting = frame.f_code.co_filename.startswith("<frozen importlib")
    return is_starting and os.path.realpath("/proc/self/exe") == os.path.realpath(sys.executable)


def _restart() -> None:
    with open("/proc/self/cmdline", "rb") as file:
        arguments = os.fsdecode(file.read()).split("\0")[1:-1]
    os.execve(sys.executable, [sys.executable, *arguments], {**os.environ, _RESTARTED: "1"})


def _say(line: str) -> None:
    try:
        if line:
            os.write(2, os.fsencode(f"{line}\n"))
    except OSError:
        pass  # a closed stderr must not stop the job

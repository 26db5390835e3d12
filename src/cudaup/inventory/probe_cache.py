"""Probe answers, kept on disk by file identity. Anything wrong with the cache is a miss."""

import errno
import os
import time
from collections.abc import Sequence

from cudaup import trace
from cudaup.inventory.answers import Answer
from cudaup.inventory.wrappers import SCRIPT_SIZE_LIMIT, wrapped_program
from cudaup.system import reads
from cudaup.system.cached_json import load_json, save_json
from cudaup.system.folders import cache_folder, temporary_folder
from cudaup.system.limits import current_limits
from cudaup.system.machine import Machine
from cudaup.system.reads import stamp

FORMAT = 3
_MAX_ENTRIES = 3000
# A failure may be the machine's (load, a slow mount), so it is believed for a short while only,
# and only under the resource limits that it happened under.
_FAILURE_SECONDS = 300
_MAY_BE_WRAPPERS = ("nvcc", "ptxas", "nvlink", "tileiras", "host-compiler")
_TRACED = ("version", "ptx_isa", "prefix", "folder")


class ProbeCache:
    def __init__(self, machine: Machine, topic: str = "") -> None:
        """A `topic` has a file of its own, for one who asks little and should not load it all."""
        self._machine = machine
        self._file_name = "_".join(filter(None, [f"probes-{FORMAT}-{machine.platform}", topic]))
        self._traced: set[tuple[str, str]] = set()
        with reads.unrecorded():
            self._answers = self._load(cache_folder(machine))

    def ask(self, kind: str, path: str, context: str = "") -> Answer:
        """`context` is whatever else the answer depends on."""
        return self.ask_all([(kind, path)], context)[0]

    def ask_all(self, questions: Sequence[tuple[str, str]], context: str = "") -> list[Answer]:
        keys = [self._key(kind, path, context) for kind, path in questions]
        missing = {
            key: question
            for key, question in zip(keys, questions, strict=True)
            if isinstance(key, str) and not _is_fresh(self._answers.get(key))
        }
        if missing:
            with reads.unrecorded():
                self._fill(missing)
        answers = [self._answers[key] if isinstance(key, str) else key for key in keys]
        for answer in answers if reads.is_recording() else ():
            _note_basis(answer)
        if trace.listener:
            for (kind, path), key, answer in zip(questions, keys, answers, strict=True):
                known = isinstance(key, str) and key not in missing
                if (kind, path) not in self._traced:
                    self._traced.add((kind, path))
                    source = " (cached)" if known else ""
                    trace.listener(f"probe {kind.split()[0]} {path}: {_gist(answer)}{source}")
        return answers

    def _key(self, kind: str, path: str, context: str) -> str | Answer:
        """The cache key, or the answer itself where there is no file to ask."""
        status = reads.status(path)
        if status.errno == errno.ENOENT:
            return {"problem": "is a dangling link" if reads.islink(path) else "does not exist"}
        if status.errno:
            return {"problem": f"cannot be read ({os.strerror(status.errno)})"}
        if not status.is_file:
            return {"problem": "is not a file"}
        if kind in _MAY_BE_WRAPPERS and status.size < SCRIPT_SIZE_LIMIT:
            context += stamp(wrapped_program(path, self._machine.environ) or "")
        return f"{kind}|{path}|{status.stamp}|{context}"

    def moved(self, old: str, new: str) -> None:
        """A folder was renamed, which leaves its files, and so their answers, as they were."""
        inside = f"|{old}{os.sep}"
        keys = [key for key in self._answers if inside in key]
        self._keep({key.replace(inside, f"|{new}{os.sep}"): self._answers[key] for key in keys})

    def _fill(self, missing: dict[str, tuple[str, str]]) -> None:
        if not self._recall(missing):
            return
        from cudaup.inventory.probes import answer_all
        from cudaup.system.locks import INSIDE_HOST_LOCK, host_lock

        machine = self._machine
        with host_lock(machine, self._file_name):
            if missing := self._recall(missing):  # another process may just have asked
                environ = {**machine.without_relative_entries(), INSIDE_HOST_LOCK: "1"}
                settled = [reads.is_settled(path) for _, path in missing.values()]
                answers = answer_all(list(missing.values()), environ)
                for answer, is_settled in zip(answers, settled, strict=True):
                    if not is_settled or not all(
                        map(reads.is_settled, answer.get("depends_on", ()))
                    ):
                        answer["transient"] = True
                    if "problem" in answer:
                        answer.update(asked_at=time.time(), limits=current_limits())
                self._keep(dict(zip(missing, answers, strict=True)))

    def _recall(self, missing: dict[str, tuple[str, str]]) -> dict[str, tuple[str, str]]:
        """Take what the files on disk know by now, and return the questions that are left."""
        for folder in (cache_folder(self._machine), temporary_folder(self._machine, create=False)):
            known = self._load(folder)
            self._answers.update({key: known[key] for key in missing if _is_fresh(known.get(key))})
            missing = {
                key: asked for key, asked in missing.items() if not _is_fresh(known.get(key))
            }
        return missing

    def _keep(self, fresh: dict[str, Answer]) -> None:
        self._answers.update(fresh)
        lasting = {key: answer for key, answer in fresh.items() if "transient" not in answer}
        if not self._save(cache_folder(self._machine), lasting):
            self._save(temporary_folder(self._machine, create=True), lasting)

    def _load(self, folder: str | None) -> dict[str, Answer]:
        return (folder and load_json(os.path.join(folder, self._file_name))) or {}

    def _save(self, folder: str | None, fresh: dict[str, Answer]) -> bool:
        if not folder:
            return False
        # Read again, to keep what other processes have added since.
        older = [item for item in self._load(folder).items() if item[0] not in fresh]
        newest = dict([*older, *fresh.items()][-_MAX_ENTRIES:])
        return save_json(os.path.join(folder, self._file_name), newest)


def _gist(answer: Answer) -> str:
    limits = answer.get("host_limits", {})
    said = [f"{key} {answer[key]}" for key in _TRACED if answer.get(key)]
    said += [
        f"{name} up to {'2.' if name == 'glibc' else ''}{high}"
        for name, (_, high) in limits.items()
    ]
    said += [f"{name}={value}" for name, value in answer.get("variables", {}).items()]
    return answer.get("problem") or ", ".join(said) or "nothing to tell"


def _note_basis(answer: Answer) -> None:
    """Tell the recording what the answer rests on, besides its key."""
    is_current = all(stamp(path) == known for path, known in answer.get("depends_on", {}).items())
    if "transient" in answer or not is_current:
        reads.note_chance()
    if "asked_at" in answer:
        reads.note_end(answer["asked_at"] + _FAILURE_SECONDS)


def _is_fresh(answer: Answer | None) -> bool:
    if answer is None:
        return False
    if "problem" in answer:
        is_recent = 0 <= time.time() - answer["asked_at"] < _FAILURE_SECONDS
        return bool(is_recent and answer["limits"] == current_limits())
    if "depends_on" in answer:
        with reads.unrecorded():  # an answer that is out of date may name other files
            return all(stamp(path) == known for path, known in answer["depends_on"].items())
    return True

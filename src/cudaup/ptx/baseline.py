"""Earlier results of `check --json`, and which of them a new result is compared with."""

import json
import os
import posixpath
from collections import Counter
from collections.abc import Iterable, Sequence

from cudaup.errors import BadInputError
from cudaup.model.version import Version
from cudaup.ptx.inputs import read_file_within
from cudaup.ptx.outcome import PASS, UNSUPPORTED
from cudaup.ptx.records import Record, record_from
from cudaup.system.reads import absolute

_SCHEMA = 1
_SIZE_LIMIT = 1 << 30
_HOW_TO_WRITE = "Write one with: cudaup check --json PATH > baseline.json"


class Baseline:
    """`files` are those of this run. A recorded file that is none of them may have moved."""

    def __init__(self, files: Iterable[str]) -> None:
        self._folder = absolute(".")
        self._current = {_key(name, self._folder) for name in files}
        self._by_file: dict[str, list[Record]] = {}
        # The recorded files that may have moved, by their last name.
        self._absent: dict[str, list[str]] = {}
        self._matched: set[str] = set()
        self._unrecorded: Counter[str] | None = None
        # What the recorded runs were given, where they say.
        self.flags: list[list[str]] = []

    def __bool__(self) -> bool:
        return bool(self._by_file)

    @property
    def has_matched(self) -> bool:
        return bool(self._matched)

    def read(self, path: str) -> None:
        report = _report_in(path)
        folder, flags = report.get("folder"), report.get("flags")
        if isinstance(flags, list):
            self.flags.append(list(map(str, flags)))
        results = report["results"]
        assert isinstance(results, list)
        for number, result in enumerate(results, 1):
            try:
                self.add(record_from(result), folder if isinstance(folder, str) else self._folder)
            except ValueError as error:
                problem = f"the baseline {path} is damaged: its result {number} {error}"
                raise BadInputError(f"{problem}\n{_HOW_TO_WRITE}") from None

    def add(self, record: Record, folder: str) -> None:
        key = _key(record.file, folder)
        if key not in self._by_file and key not in self._current:
            self._absent.setdefault(posixpath.basename(key), []).append(key)
        self._by_file.setdefault(key, []).append(record)

    def records(self) -> Iterable[Record]:
        return (record for records in self._by_file.values() for record in records)

    def row_for(self, record: Record, is_only_arch: bool) -> list[Record]:
        """The earlier results for its file and architecture, oldest first."""
        key = _key(record.file, self._folder)
        found = [key] if key in self._by_file else self._moved_from(key, record.content)
        self._matched.update(found)
        records = [earlier for old in found for earlier in self._by_file[old]]
        archs = {earlier.arch for earlier in records}
        if not (is_only_arch and len(archs) == 1):  # otherwise its .target may have changed
            records = [earlier for earlier in records if earlier.arch == record.arch]
        return sorted(records, key=lambda earlier: earlier.version)

    def gone(self) -> list[str]:
        """The recorded files that no longer exist. Ask once the run's files have been matched."""
        unmatched = (key for keys in self._absent.values() for key in keys)
        return [key for key in unmatched if key not in self._matched and not os.path.lexists(key)]

    def _moved_from(self, key: str, content: str | None) -> list[str]:
        """JIT caches keep a kernel in a folder that is named by a hash of the compiler."""
        name = posixpath.basename(key)
        namesakes = self._absent.get(name, [])
        alike = [old for old in namesakes if content and self._by_file[old][0].content == content]
        # With other content, it is the same file only if no run has had two of that name.
        versions = [{record.version for record in self._by_file[old]} for old in namesakes]
        is_unique = sum(map(len, versions)) == len(set().union(*versions))
        if is_unique and self._unrecorded_names()[name] == 1:
            # A name alone excuses no failure, since a negative test often has a valid namesake.
            return [old for old in namesakes if old in alike or self._has_passed(old)]
        return alike

    def _has_passed(self, key: str) -> bool:
        return {record.status for record in self._by_file[key]} - {UNSUPPORTED} == {PASS}

    def _unrecorded_names(self) -> Counter[str]:
        if self._unrecorded is None:
            keys = self._current.difference(self._by_file)
            self._unrecorded = Counter(map(posixpath.basename, keys))
        return self._unrecorded


def reference_for(version: Version, status: str, earlier: Sequence[Record]) -> Record:
    """The same release. Failing that, the nearest that judged the file, older ones first."""
    same = [record for record in earlier if record.version == version]
    judged = [record for record in earlier if record.status != UNSUPPORTED]
    return _nearest(version, same or (judged if status != UNSUPPORTED else []) or earlier)


def passing_reference(version: Version, earlier: Sequence[Record]) -> Record | None:
    passed = [record for record in earlier if record.status == PASS]
    return _nearest(version, passed) if passed else None


def _nearest(version: Version, records: Sequence[Record]) -> Record:
    older = [record for record in records if record.version <= version]
    return older[-1] if older else records[0]


def _key(name: str, folder: str) -> str:
    """One spelling for a file, in any checkout and on any platform."""
    name, folder = (posixpath.normpath(path.replace("\\", "/")) for path in (name, folder))
    return name.removeprefix(f"{folder}/")


def _report_in(path: str) -> dict[str, object]:
    try:
        content = read_file_within(path, _SIZE_LIMIT)
    except OSError as error:
        problem = f"cannot read the baseline {path}: {error.strerror}"
        raise BadInputError(f"{problem}\n{_HOW_TO_WRITE}") from None
    if content is None:
        raise BadInputError(f"the baseline {path} is larger than the limit of 1 GiB")
    if not content.strip():
        raise BadInputError(
            f"the baseline {path} is empty\n"
            "A shell empties the file behind `>` first, so give the new result another name."
        )
    try:
        report = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise BadInputError(f"the baseline {path} is not JSON: {error}\n{_HOW_TO_WRITE}") from None
    fields = report if isinstance(report, dict) else {}
    if not (isinstance(fields.get("results"), list) and "assemblers" in fields):
        raise BadInputError(f"the baseline {path} is no result of `check`\n{_HOW_TO_WRITE}")
    if fields.get("schema") != _SCHEMA:
        raise BadInputError(
            f"the baseline {path} has schema {fields.get('schema')!r}, and this cudaup reads "
            f"{_SCHEMA}\nUpgrade cudaup, or write it again."
        )
    return fields

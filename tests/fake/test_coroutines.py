"""Waiting for py-rattler, whose results come from threads that Python does not know."""

import asyncio
import threading
import time

import pytest
import rattler

from cudaup.system.coroutines import wait_for


def test_no_native_thread_is_left_inside_python(tmp_path, monkeypatch):
    """One that is still there when Python exits aborts the process."""
    began, ended = [], []
    loop = asyncio.new_event_loop()
    loop.close()
    wake = type(loop)._write_to_self

    def wake_and_be_descheduled(self):
        began.append(self)
        wake(self)
        time.sleep(0.2)
        ended.append(self)

    monkeypatch.setattr(type(loop), "_write_to_self", wake_and_be_descheduled)
    (tmp_path / "noarch").mkdir()
    wait_for(lambda: rattler.index.index_fs(tmp_path, write_zst=False, write_shards=False))
    assert began
    assert len(ended) == len(began)


def test_ctrl_c_as_the_thread_starts_still_cancels_the_work(monkeypatch):
    running, cancelled = threading.Event(), threading.Event()
    start = threading.Thread.start

    async def work():
        running.set()
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    def start_and_be_interrupted(thread):
        start(thread)
        running.wait()
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(threading.Thread, "start", start_and_be_interrupted)
        wait_for(work)
    assert cancelled.wait(20)

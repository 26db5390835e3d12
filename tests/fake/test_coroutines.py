"""Waiting for py-rattler, whose results come from threads that Python does not know."""

import asyncio
import time

from cudaup.store.conda import index_channel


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
    index_channel(str(tmp_path))
    assert began
    assert len(ended) == len(began)

"""A service's time-outs run on a clock that only its test moves, so none ends because the machine is busy."""

import os
import socket
import time
from heapq import heappop, heappush
from types import SimpleNamespace

import uvicorn.server
import uvloop

from lunecut.serving import traffic

# Whose timers: those on a client that is silent, and on a database that is.
HELD = ("lunecut.server.connection", "lunecut.serving.outages")
NEVER = 10**6


def address(pid):
    return f"\0lunecut-clock-{pid}"


def pass_time(pid, seconds):
    """Returns when the timers that were due have run."""
    with socket.socket(socket.AF_UNIX) as control:
        control.connect(address(pid))
        control.sendall(str(seconds).encode())
        control.recv(1)


class Loop(uvloop.Loop):
    def __init__(self):
        super().__init__()
        self.now, self.held = 0.0, []
        uvicorn.server.time = SimpleNamespace(time=time.time, monotonic=lambda: self.now)  # the notice of a shutdown
        traffic.monotonic = lambda: self.now  # how many rows are sampled for drift
        self.control = socket.create_server(address(os.getpid()), family=socket.AF_UNIX)
        self.add_reader(self.control, self.move)

    def call_later(self, delay, callback, *arguments, **keywords):
        if getattr(callback, "__module__", None) not in HELD:
            return super().call_later(delay, callback, *arguments, **keywords)
        timer = super().call_later(NEVER, callback, *arguments, **keywords)
        heappush(self.held, (self.now + delay, id(timer), timer, lambda: callback(*arguments)))
        return timer

    def move(self):
        with self.control.accept()[0] as test:
            end = self.now + float(test.recv(100))
            while self.held and self.held[0][0] <= end:
                self.now, _, timer, callback = heappop(self.held)
                if not timer.cancelled():
                    timer.cancel()
                    callback()
            self.now = end


def stop_the_clock():
    """In the service's process, before it starts."""
    uvloop.new_event_loop = Loop

"""How many judged traces one Redis carries.

The replicas that would fill it need many cores. So the commands of one real replica are recorded, and copies of them
are played into a new Redis at their recorded times, each under its own prefix. The CPU is what the server reports.
"""

import socket
import socketserver
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import hiredis
from redis.exceptions import NoScriptError

from benchmarks.speed import traffic
from benchmarks.speed.pace import JUDGE_SECONDS, RAMP_SECONDS, RATE, send_steadily
from benchmarks.speed.rig import Figure, check
from tests.support.services import Redis, wait_for

COPIES = (1, 4, 8, 12)
_STEP, _POSITION = 6, 9
"""Places in a script call: its name, script, key count, two keys, prefix, step, and the step's arguments."""


class Recorder(socketserver.ThreadingTCPServer):
    """A proxy that notes each command and its time."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), None)
        self.commands = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def in_front_of(self, redis):
        self._port = redis.port
        return f"redis://127.0.0.1:{self.server_address[1]}"

    def finish_request(self, client, _):
        with socket.create_connection(("127.0.0.1", self._port)) as server, suppress(OSError):
            for each in (client, server):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=_pass_on, args=(server, client), daemon=True).start()
            parser = hiredis.Reader()
            while data := client.recv(2**20):
                parser.feed(data)
                self.commands += [(time.monotonic(), command) for command in iter(parser.gets, False)]
                server.sendall(data)


def _pass_on(source, target):
    with suppress(OSError):
        while data := source.recv(2**20):
            target.sendall(data)


def capacity(rig):
    ramp = RATE * RAMP_SECONDS
    exchanges = [traffic.exchange(number) for number in range(ramp + rig.sized(3000))]
    with (
        Recorder() as recorder,
        rig.deployment("otlp_traces", delay=JUDGE_SECONDS, redis_url=recorder.in_front_of) as deployment,
    ):
        deployment.work_off([traffic.otlp(traffic.trace(traffic.exchange(-1), -1, time.time()))])
        began = time.monotonic()
        send_steadily(deployment, exchanges)
        deployment.wait_until_ended(len(exchanges) + 1)
        check(deployment.metric("tcva_exchanges_total", outcome="judged") > 0.99 * len(exchanges), "not all judged")
        recorder.shutdown()
    commands = [(when - began, command) for when, command in recorder.commands]
    # The last traces end after the sending has stopped, so they are left out like the first.
    marks = ramp / 2, 0.8 * len(exchanges)
    for copies in COPIES:
        with Redis(rig.folder()) as redis:
            wall, ended, cpu = _play(redis, commands, copies, marks)
        measured = f"**{ended / wall:.0f}** judged traces a second on **{cpu / wall:.0%}** of a core"
        yield Figure(
            f"One Redis, with the commands of {copies} replicas", f"{measured}, {cpu / ended * 1e3:.2f} ms each"
        )


def _play(redis, commands, copies, marks):
    """The seconds, traces and server's CPU seconds between two marks, which count each copy's ended traces."""
    client, start = redis.client(socket_timeout=120), time.monotonic() + 1

    def ended():
        journals = (f"copy{copy}:journal" for copy in range(copies))
        return sum(client.xinfo_stream(each)["entries-added"] for each in journals if client.exists(each))

    def reading(mark):
        wait_for(lambda: ended() >= mark * copies, "the copies to reach the mark", timeout=600, interval=0.5)
        cpu = client.info("cpu")
        used = sum(cpu[f"used_cpu_{kind}{whose}"] for kind in ("sys", "user") for whose in ("", "_children"))
        return time.monotonic(), ended(), used

    with ThreadPoolExecutor(copies) as pool:
        playing = [pool.submit(_play_copy, redis, commands, copy, start + copy / copies) for copy in range(copies)]
        first, last = map(reading, marks)
        for each in playing:
            each.result()
    return (after - before for before, after in zip(first, last, strict=True))


def _play_copy(redis, commands, copy, start):
    connection, position = redis.client(socket_timeout=120).connection_pool.get_connection(), b""
    for when, command in commands:
        words = [b"copy%d:" % copy + word[5:] if word.startswith(b"tcva:") else word for word in command]
        step = words[_STEP] if words[0].startswith(b"EVAL") else None
        # The server numbers journal entries by its clock, so a commit must name this run's position.
        if step == b"commit" and words[_POSITION]:
            words[_POSITION] = position
        time.sleep(max(0, start + when - time.monotonic()))
        connection.send_packed_command([hiredis.pack_command(tuple(words))])
        with suppress(NoScriptError):
            reply = connection.read_response()
            position = reply[2] if step == b"read_journal" else position

import random
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tools.cache import TOOLS
from tools.server import HOST
from tools.wan.lane import Shape
from tools.wan.proxy import Proxy

QUICK = Shape(rate=5e6, delay=0.005, buffer=50_000)


@pytest.fixture
def target():
    with socket.create_server((HOST, 0)) as listener:
        yield listener


def read_all(end):
    with end.makefile("rb") as stream:
        return stream.read()


def write_all(end, data):
    end.sendall(data)
    end.shutdown(socket.SHUT_WR)


def test_each_direction_arrives_whole_is_counted_and_ends_by_itself(target):
    request, answer = random.Random(1).randbytes(600_000), random.Random(2).randbytes(300_000)
    with (
        ThreadPoolExecutor() as pool,
        Proxy(target.getsockname(), QUICK) as proxy,
        socket.create_connection((HOST, proxy.port)) as client,
        target.accept()[0] as server,
    ):
        pool.submit(write_all, client, request)
        assert read_all(server) == request
        pool.submit(write_all, server, answer)
        assert read_all(client) == answer
        assert (proxy.out.carried, proxy.back.carried) == (len(request), len(answer))


def test_a_target_that_reads_nothing_holds_the_sender_back(target):
    with (
        Proxy(target.getsockname(), Shape(rate=1e9, delay=0)) as proxy,
        socket.create_connection((HOST, proxy.port), timeout=1) as client,
        pytest.raises(TimeoutError),
    ):
        client.sendall(bytes(64 << 20))


def test_a_target_that_refuses_ends_the_connection():
    with socket.socket() as deaf:
        deaf.bind((HOST, 0))
        with (
            Proxy(deaf.getsockname(), QUICK) as proxy,
            socket.create_connection((HOST, proxy.port)) as client,
        ):
            assert client.recv(1) == b""


def test_the_command_listens_on_loopback_and_takes_a_new_delay(target):
    command = [sys.executable, "-m", "tools.wan.serve", str(target.getsockname()[1])]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, "--delay", "3600000"], cwd=TOOLS.parent, **pipes) as proxy:
        try:
            host, port = proxy.stdout.readline().split()[-1].split(":")
            assert host == HOST
            print(1, file=proxy.stdin, flush=True)
            assert proxy.stdout.readline() == "carried 0 bytes out and 0 back\n"
            with (
                socket.create_connection((host, int(port))) as client,
                target.accept()[0] as server,
            ):
                write_all(client, b"hello")
                assert read_all(server) == b"hello"
        finally:
            proxy.terminate()
        assert proxy.stdout.read() == "carried 5 bytes out and 0 back\n"
    assert proxy.returncode == 0

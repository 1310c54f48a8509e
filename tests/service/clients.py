"""Clients of a real server."""

import re
import socket
import time
from contextlib import contextmanager

import httpx2


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def metric(address, name):
    return float(re.search(rf"^{name} (\S+)", httpx2.get(f"{address}/metrics", timeout=60).text, re.M)[1])


def wait_for_queue(address, requests):
    until(lambda: metric(address, "pppl_queue_requests") == requests)


def connect(address, sent):
    client = socket.create_connection(("127.0.0.1", httpx2.URL(address).port), timeout=30)
    client.sendall(sent)
    return client


def posting(address, path, body):
    """A connection on which a request has been sent. To close it is to leave before the answer."""
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    return connect(address, f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)


@contextmanager
def holding_the_queue(address):
    """Keeps a request of 100,000 tokens in the queue, and then disconnects."""
    with posting(address, "/v1/score", b'{"text": "%s"}' % (b"the cat " * 50_000)):
        wait_for_queue(address, 1)
        yield
    wait_for_queue(address, 0)

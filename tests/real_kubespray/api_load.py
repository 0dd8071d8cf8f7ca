"""Writes to the API, and asks etcd for its health, until standard input ends. Prints the longest gap in each.

api_load.py CERTIFICATES BALANCER MEMBER...
"""

import json
import ssl
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPException, HTTPSConnection

CERTIFICATES, BALANCER, *MEMBERS = sys.argv[1:]
TIMEOUT, PAUSE = 2, 0.2
stopped = threading.Event()


def client(name):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.load_cert_chain(f"{CERTIFICATES}/{name}.pem")
    return context


API, ETCD = client("api"), client("etcd")


def succeeds(address, context, *request):
    try:
        with closing(HTTPSConnection(address, timeout=TIMEOUT, context=context)) as connection:
            connection.request(*request)
            return connection.getresponse().status == 200
    except (OSError, HTTPException):
        return False


def write():
    patch = json.dumps({"metadata": {"annotations": {"written": str(time.time())}}})
    headers = {"Content-Type": "application/merge-patch+json"}
    return succeeds(f"{BALANCER}:6443", API, "PATCH", "/api/v1/namespaces/default", patch, headers)


def has_quorum():
    """A member passes /health only with a leader that a majority follows."""
    return any(succeeds(f"{member}:2379", ETCD, "GET", "/health") for member in MEMBERS)


def measure(attempt):
    """An attempt starts five times a second, whatever becomes of the others. A gap lasts until the next that passes."""
    attempts = []
    with ThreadPoolExecutor(64) as pool:
        while not stopped.wait(PAUSE):
            attempts.append((time.time(), pool.submit(attempt)))
    gaps, since = {}, None
    for started, outcome in attempts:
        if since:
            gaps[time.strftime("%H:%M:%S", time.localtime(since))] = round(started - since, 1)
        since = None if outcome.result() else since or started
    failed = sum(not outcome.result() for _, outcome in attempts)
    return {"sent": len(attempts), "failed": failed, "longest_gap": max(gaps.values(), default=0), "gaps": gaps}


assert write()
assert has_quorum()
print("running", flush=True)
with ThreadPoolExecutor(2) as probes:
    figures = {"writes": probes.submit(measure, write), "quorum": probes.submit(measure, has_quorum)}
    sys.stdin.read()
    stopped.set()
print(json.dumps({name: found.result() for name, found in figures.items()}))

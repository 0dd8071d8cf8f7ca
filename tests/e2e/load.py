"""Bounded HTTP load: load.py ADDRESS... runs until its standard input closes, and prints what failed.

Each address gets 20 new connections a second, with a second to answer.
"""

import asyncio
import json
import sys
import time

RATE, LONGEST = 20, 1200


async def served(address):
    try:
        async with asyncio.timeout(1):
            reader, writer = await asyncio.open_connection(address, 80)
            try:
                writer.write(b"GET / HTTP/1.0\r\n\r\n")
                return b"served" in await reader.read()
            finally:
                writer.close()
    except OSError:
        return False


async def main(addresses):
    for address in addresses:  # a new Service answers a moment after its pods are Ready
        async with asyncio.timeout(60):
            while not await served(address):
                await asyncio.sleep(0.2)
    print("running", flush=True)
    stopped, started = asyncio.create_task(asyncio.to_thread(sys.stdin.read)), time.monotonic()
    requests = {address: [] for address in addresses}
    for tick in range(RATE * LONGEST):
        await asyncio.sleep(started + tick / RATE - time.monotonic())
        if stopped.done():
            break
        for address in addresses:
            requests[address].append(asyncio.create_task(served(address)))
    answers = {address: await asyncio.gather(*sent) for address, sent in requests.items()}
    failures = {
        address: [tick / RATE for tick, ok in enumerate(results) if not ok] for address, results in answers.items()
    }
    print(
        json.dumps({address: {"sent": len(answers[address]), "failed_at": failures[address]} for address in addresses})
    )


asyncio.run(main(sys.argv[1:]))

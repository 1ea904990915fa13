"""An HTTP load generator with a CPU cost low enough to run on the same machine as the servers."""

import asyncio
import json
import statistics
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

Request = tuple[str, dict[str, Any], dict[str, str]]  # path, body and headers
CALLS_PER_ROUND = 25


@dataclass(frozen=True)
class Target:
    port: int
    build_request: Callable[[], Request]
    build_setup_request: Callable[[], Request] | None = None  # sent before each request, and not timed


@dataclass
class Sample:
    seconds: list[float] = field(default_factory=list)
    responses: list[bytes] = field(default_factory=list)
    error_count: int = 0
    elapsed: float = 0

    @property
    def median(self) -> float:
        return 1000 * statistics.median(self.seconds)

    @property
    def p95(self) -> float:
        return 1000 * statistics.quantiles(self.seconds, n=20)[-1]

    @property
    def rate(self) -> float:
        return len(self.seconds) / self.elapsed

    def get_memory_contents(self) -> list[list[str]]:
        return [
            [memory["content"] for memory in json.loads(response)["memories"]] for response in self.responses
        ]


async def run_client(target: Target, call_count: int, sample: Sample) -> None:
    """Send `call_count` requests on one connection."""
    reader, writer = await asyncio.open_connection("127.0.0.1", target.port)

    async def send_request(request: Request) -> tuple[float, bytes | None]:
        path, body, extra_headers = request
        content = json.dumps(body).encode()
        headers = {"Host": "127.0.0.1", "Content-Type": "application/json", "Content-Length": len(content)}
        lines = "".join(f"{name}: {value}\r\n" for name, value in (headers | extra_headers).items())
        started = time.perf_counter()
        writer.write(f"POST {path} HTTP/1.1\r\n{lines}\r\n".encode() + content)
        head = (await reader.readuntil(b"\r\n\r\n")).lower()
        response = await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
        return time.perf_counter() - started, response if head.startswith(b"http/1.1 200") else None

    for _ in range(call_count):
        if target.build_setup_request:
            sample.error_count += (await send_request(target.build_setup_request()))[1] is None
        seconds, response = await send_request(target.build_request())
        if response is None:
            sample.error_count += 1
        else:
            sample.seconds.append(seconds)
            sample.responses.append(response)
    writer.close()


def measure_targets(targets: dict[str, Target], call_count: int, client_count: int = 1) -> dict[str, Sample]:
    """The targets alternate in short rounds, to equalize machine load."""
    samples: dict[str, Sample] = defaultdict(Sample)

    async def run_rounds() -> None:
        for offset in range(0, call_count // client_count, CALLS_PER_ROUND):
            for name, target in targets.items():
                round_size, started = (
                    min(CALLS_PER_ROUND, call_count // client_count - offset),
                    time.perf_counter(),
                )
                await asyncio.gather(
                    *(run_client(target, round_size, samples[name]) for _ in range(client_count))
                )
                samples[name].elapsed += time.perf_counter() - started

    asyncio.run(run_rounds())
    return samples

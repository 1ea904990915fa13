"""Time an import against the bare embedder, and measure the memory used to import a large chat export.

python -m benchmarks.importing [--memories 20000] [--megabytes 1000]
"""

import argparse
import io
import json
import random
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from typing import IO

import psutil

import benchmarks.temporary_database  # noqa: F401
from benchmarks.history import generate_filler
from importexport.exporting import export_lines
from importexport.importing import import_files
from inference.embedder import load_embedder
from memories.secrets import mask_secrets
from owners.changes import find_owner

ROUND_COUNT = 4
rng = random.Random(1)


def generate_text(sentence_count: int) -> str:
    return " ".join(generate_filler(rng) for _ in range(sentence_count))


def measure_throughput(count: int) -> None:
    """The embedder and the import alternate, to equalize machine load."""
    embed, embed_seconds, import_seconds = load_embedder(), 0.0, 0.0
    import_files([io.BytesIO(b"This loads the models")], "first")
    for owner in map(str, range(ROUND_COUNT)):
        texts = [f"{generate_text(1 + index % 2)} ({index})" for index in range(count // ROUND_COUNT)]
        lines = "\n".join(
            json.dumps({"content": text, "stated_at": "2025-01-10T09:00:00Z"}) for text in texts
        )
        started = time.perf_counter()
        embed(texts)
        embedded_at = time.perf_counter()
        import_files([io.BytesIO(lines.encode())], owner)
        embed_seconds += embedded_at - started
        import_seconds += time.perf_counter() - embedded_at
    print(
        f"Embedder {count / embed_seconds:,.0f} a second, "
        f"import {count / import_seconds:,.0f}: {embed_seconds / import_seconds:.0%}"
    )
    started = time.perf_counter()
    size = sum(len(chunk) for owner in range(ROUND_COUNT) for chunk in export_lines(find_owner(str(owner))))
    print(f"Export {count / (time.perf_counter() - started):,.0f} a second, {size / count:,.0f} bytes each")
    started = time.perf_counter()
    for text in texts:
        mask_secrets(text)
    print(f"Masking {(time.perf_counter() - started) / len(texts) * 1e6:.0f} microseconds a memory")


def write_chats(file: IO[bytes], megabytes: int) -> None:
    """Write a one-line JSON export, in which assistant messages are much longer than user messages."""
    replies, index = [generate_text(60) for _ in range(100)], 0
    while file.tell() < megabytes * 1e6:
        messages = [
            {"sender": sender, "text": text, "content": [{"type": "text", "text": text}]}
            for _ in range(10)
            for sender, text in (("human", generate_text(4)), ("assistant", rng.choice(replies)))
        ]
        chat = {"uuid": f"chat-{index}", "created_at": "2025-01-10T09:00:00Z", "chat_messages": messages}
        file.write((b"," if index else b"[") + json.dumps(chat).encode())
        index += 1
    file.write(b"]")


def measure_memory_usage(megabytes: int) -> None:
    with tempfile.TemporaryFile() as file, ThreadPoolExecutor(1) as executor:
        write_chats(file, megabytes)
        process, started = psutil.Process(), time.monotonic()
        initial_rss = process.memory_info().rss

        def poll_peak_rss() -> int:
            peak_rss = initial_rss
            while not file.closed:
                peak_rss = max(peak_rss, process.memory_info().rss)
                time.sleep(0.02)
            return peak_rss

        future = executor.submit(poll_peak_rss)
        with file:
            message_count = import_files([file], "large").added["message"]
    growth = (future.result() - initial_rss) / 1e6
    print(
        f"{megabytes:,} MB, {message_count:,} turns: {time.monotonic() - started:.0f} s, "
        f"{growth:.0f} MB more memory"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memories", type=int, default=20_000)
    parser.add_argument("--megabytes", type=int, default=1000)
    options = parser.parse_args()
    if options.megabytes:
        measure_memory_usage(options.megabytes)
    measure_throughput(options.memories)


if __name__ == "__main__":
    main()

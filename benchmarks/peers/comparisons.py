"""Measurements of Iris Truths beside the peers."""

import statistics
import time
import uuid

from benchmarks.peers import servers, stores
from benchmarks.peers.client import measure_targets
from benchmarks.peers.harness import PEER_NAMES, Harness, print_sample
from inference.embedder import load_embedder
from memories.models import Recollection
from truths.accesses import flush_accesses

# By default pgvector's index picks 40 neighbours before the owner filter, which leaves a short list.
ITERATIVE_SCAN_OPTION = "-c hnsw.iterative_scan=relaxed_order"


def measure_recall(harness: Harness) -> None:
    expected_answers: list[set[str]] = []
    servers_by_name = harness.start_servers() | {
        "baseline": harness.exit_stack.enter_context(servers.run_baseline())
    }
    for name in PEER_NAMES:
        server = harness.exit_stack.enter_context(servers.run_peer(name, PGOPTIONS=ITERATIVE_SCAN_OPTION))
        servers_by_name[f"{name}, full"] = harness.peers[f"{name}, full"] = server
        measure_targets({name: harness.build_recall_target(server, harness.owners, "warm")}, 200, 8)
    targets = {
        name: harness.build_recall_target(server, harness.owners, "recall")
        for name, server in servers_by_name.items()
    }
    targets["iris"] = harness.build_recall_target(
        harness.iris, harness.owners, "recall", expected_answers=expected_answers
    )
    samples = measure_targets(targets, harness.call_count)
    for name, sample in samples.items():
        results = sample.get_memory_contents()
        note = f"{statistics.mean(map(len, results)):.1f} of 10 results"
        if any(expected_answers) and not sample.error_count:
            hits = [
                not answers.isdisjoint(texts)
                for answers, texts in zip(expected_answers, results, strict=True)
            ]
            note += f", hit@10 {statistics.mean(hits):.2f}"
        print_sample(name, sample, "" if name == "baseline" else note)
    for variant in ("", ", full"):
        median, p95 = (
            min(getattr(samples[name + variant], metric) for name in PEER_NAMES)
            / getattr(samples["iris"], metric)
            for metric in ("median", "p95")
        )
        print(f"  against the fastest peer{variant}: median {median:.2f}x, p95 {p95:.2f}x")
    recall_count, started = Recollection.objects.count(), time.perf_counter()
    flush_accesses()
    print(
        f"  later, in a worker: "
        f"{1000 * (time.perf_counter() - started) / recall_count:.2f} ms to flush a recall"
    )


def measure_clients(harness: Harness) -> None:
    targets = {
        name: harness.build_recall_target(server, harness.owners, "many")
        for name, server in harness.start_servers().items()
    }
    samples = measure_targets(targets, 2 * harness.call_count, client_count=16)
    for name, sample in samples.items():
        print_sample(name, sample, f"{sample.rate:,.0f} a second")
    best_rate = max(samples[name].rate for name in PEER_NAMES)
    print(f"  against the best peer: {samples['iris'].rate / best_rate:.2f}x")


def measure_writes(harness: Harness) -> None:
    mem0, texts = harness.get_peer("mem0"), harness.generate_texts(harness.call_count // 2)
    samples = measure_targets(
        {
            "iris": harness.build_write_target(harness.iris, texts),
            "mem0": harness.build_write_target(mem0, texts),
        },
        len(texts),
    )
    for name, sample in samples.items():
        print_sample(name, sample)
    print(f"  store_memory against add(infer=False): {samples['mem0'].median / samples['iris'].median:.2f}x")

    stores.import_records([{"content": "This loads the models"}], uuid.uuid4().hex)
    seconds, count = dict.fromkeys(["iris", "mem0", "embedder"], 0.0), 0
    for _ in range(3):
        texts = harness.generate_texts(harness.call_count)
        started = time.perf_counter()
        load_embedder()(texts)
        seconds["embedder"] += (embedded_at := time.perf_counter()) - started
        stores.import_records([{"content": text} for text in texts], uuid.uuid4().hex)
        seconds["iris"] += time.perf_counter() - embedded_at
        seconds["mem0"] += measure_targets({"mem0": harness.build_write_target(mem0, texts, len(texts))}, 1)[
            "mem0"
        ].elapsed
        count += len(texts)
    print(
        "  bulk, a second:",
        ", ".join(f"{name} {count / duration:,.0f}" for name, duration in seconds.items()),
    )
    iris_seconds = seconds["iris"]
    print(
        f"  import: {seconds['mem0'] / iris_seconds:.2f}x mem0, "
        f"{seconds['embedder'] / iris_seconds:.0%} of the embedder"
    )

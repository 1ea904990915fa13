"""The running servers, and the requests that the measurements send to them."""

import itertools
import random
import uuid
from collections.abc import Sequence
from contextlib import ExitStack

from benchmarks.peers import servers, stores
from benchmarks.peers.client import Request, Sample, Target, measure_targets
from benchmarks.peers.workload import Workload
from owners.keys import create_key

PEER_NAMES = ["mem0", "langgraph"]


class Harness:
    def __init__(self, workload: Workload, owner_count: int, call_count: int, exit_stack: ExitStack) -> None:
        self.workload, self.owners, self.call_count, self.exit_stack = (
            workload,
            stores.get_owner_names(owner_count),
            call_count,
            exit_stack,
        )
        self.key = create_key(None)[1]
        self.iris = exit_stack.enter_context(servers.run_iris())
        self.peers: dict[str, servers.Server] = {}

    def get_peer(self, name: str) -> servers.Server:
        if not self.peers:
            servers.install_peers()
            for peer_name in PEER_NAMES:  # create the tables in one process, because several would race
                with servers.run_peer(peer_name, process_count="1") as server:
                    if peer_name == "mem0":
                        measure_targets(
                            {peer_name: self.build_write_target(server, ["This makes the table"])}, 1
                        )
            stores.populate_peers()
            self.peers = {
                peer_name: self.exit_stack.enter_context(servers.run_peer(peer_name))
                for peer_name in PEER_NAMES
            }
        return self.peers[name]

    def build_headers(self, owner: str, key: str = "") -> dict[str, str]:
        return {"Authorization": f"Bearer {key or self.key}", "X-Iris-Owner": owner}

    def build_recall_target(
        self,
        server: servers.Server,
        owners: Sequence[str],
        seed: str,
        key: str = "",
        expected_answers: list[set[str]] | None = None,
    ) -> Target:
        """Each request uses a new conversation id, so every match records an access."""
        rng = random.Random(seed)

        def build_request() -> Request:
            owner = rng.choice(owners)
            # A copied owner has the memories of its original.
            source_owner = (
                self.owners[int(owner[5:]) % len(self.owners)] if owner.startswith("owner") else owner
            )
            message, answers = self.workload.generate_question(source_owner, rng)
            if expected_answers is not None:
                expected_answers.append(answers)
            if server in self.peers.values():
                return "/search", {"owner": owner, "message": message}, {}
            body = {"message": message, "conversation_id": uuid.uuid4().hex}
            return "/api/v1/context", body, self.build_headers(owner, key)

        return Target(server.port, build_request)

    def build_write_target(self, server: servers.Server, texts: Sequence[str], batch_size: int = 1) -> Target:
        owner, remaining = uuid.uuid4().hex, iter(texts)

        def build_request() -> Request:
            if server is self.iris:
                return "/api/v1/tools/store_memory", {"content": next(remaining)}, self.build_headers(owner)
            return "/add", {"owner": owner, "texts": list(itertools.islice(remaining, batch_size))}, {}

        return Target(server.port, build_request)

    def generate_texts(self, count: int) -> list[str]:
        return [record["content"] for record in self.workload.generate_memories(uuid.uuid4().hex, count)]

    def start_servers(self) -> dict[str, servers.Server]:
        servers_by_name = {"iris": self.iris, **{name: self.get_peer(name) for name in PEER_NAMES}}
        measure_targets(
            {
                name: self.build_recall_target(server, self.owners, "warm")
                for name, server in servers_by_name.items()
            },
            1_600,  # so that each process has cached nearly every owner
            8,
        )
        return servers_by_name


def print_sample(name: str, sample: Sample, note: str = "") -> None:
    latency = f"median {sample.median:5.2f} ms, p95 {sample.p95:5.2f} ms"
    print(f"  {name:28} {latency}, {sample.error_count} errors {note}")

import threading
import uuid
from queue import SimpleQueue

from owners import queue


def test_outbox_coalesces_a_burst_and_does_not_block_on_the_broker(monkeypatch):
    sent, broker_ready = SimpleQueue(), threading.Event()
    ada, bob = uuid.uuid4(), uuid.uuid4()

    def send(task, owner_id):
        if owner_id in (ada, bob):
            sent.put(owner_id)
            broker_ready.wait()

    monkeypatch.setattr(queue, "send_task", send)
    outbox = queue.Outbox()
    outbox.add(queue.WEIGH_TASK, ada)
    assert sent.get(timeout=30) == ada

    for _ in range(100):  # while the first send hangs
        outbox.add(queue.WEIGH_TASK, bob)
    assert outbox.pending_tasks == {(queue.WEIGH_TASK, bob)}
    broker_ready.set()
    assert sent.get(timeout=30) == bob

import os
import subprocess
import sys
from pathlib import Path

from huggingface_hub.constants import HF_HOME

from inference.embedder import load_embedder


def test_running_a_model_keeps_no_device_id_and_no_events_to_send(tmp_path):
    load_embedder()  # downloads it
    env = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name and name != "CI"}
    env |= {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path), "HF_HOME": HF_HOME}
    code = "from inference.embedder import load_embedder; load_embedder()(['I keep bees'])"

    subprocess.run([sys.executable, "-c", code], env=env, cwd=Path(__file__).parents[2], check=True)

    assert not list(tmp_path.iterdir())

"""Models that read text: the embedder and the judges. Nothing here touches the database."""

import os

# Both report their use to their makers unless told otherwise before they are imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

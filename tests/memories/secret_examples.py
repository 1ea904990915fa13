"""Model-labelled texts for measuring `mask_secrets`. Print both error rates with `python -m` and this module.

Each line is one text, with its secrets in ⟦brackets⟧ and its line breaks and tabs escaped. The split is
random. Tune on `development` only: `held_out` is a valid measure only while nobody reads its errors.
"""

import re
from pathlib import Path

from memories.secrets import mask_secrets

SECRET_PATTERN = re.compile("⟦(.*?)⟧")


def find_errors(split):
    """Return, for each kind of error, the failing lines and the number of lines that could fail."""
    lines = (Path(__file__).parent / "data" / f"secrets_{split}.txt").read_text().splitlines()
    leaked, overmasked = [], []
    for line in lines:
        text = SECRET_PATTERN.sub(r"\1", line).replace(r"\n", "\n").replace(r"\r", "\r").replace(r"\t", "\t")
        secrets, masked = SECRET_PATTERN.findall(line), mask_secrets(text)
        if any(part in masked for secret in secrets for part in secret.strip("\"'").split()):
            leaked.append(line)
        elif not secrets and masked != text:
            overmasked.append(line)
    secret_count = sum("⟦" in line for line in lines)
    return {"leaked": (leaked, secret_count), "overmasked": (overmasked, len(lines) - secret_count)}


if __name__ == "__main__":
    for split in ("development", "held_out"):
        for kind, (errors, total) in find_errors(split).items():
            print(f"{split} {kind}: {len(errors)} of {total}")

"""Fit one of the local judge's models, and write it to inference/local/data/."""

import argparse
import importlib
import logging

import torch

parser = argparse.ArgumentParser(prog="python -m training", description=__doc__)
parser.add_argument("model", choices=["tagger", "generator", "relations", "topics"])
parser.add_argument("--epochs", type=int, help="overrides the model's default epoch count")
arguments = parser.parse_args()

logging.basicConfig(format="%(asctime)s %(message)s")
logging.getLogger("training").setLevel(logging.INFO)
torch.manual_seed(0)
torch.set_num_threads(1)
fit = importlib.import_module(f"training.{arguments.model}").fit
fit(arguments.epochs) if arguments.epochs else fit()

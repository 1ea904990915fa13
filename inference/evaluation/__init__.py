"""The test set: model-labelled examples, written separately from the training data. Never tune on it."""

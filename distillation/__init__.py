"""The process that turns memories into truths: extract, weigh, merge, promote."""

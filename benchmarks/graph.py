"""The neighbour search and propagation on synthetic embeddings: time, peak memory and recall.

python benchmarks/graph.py [--count 1000000] [--width 128]
"""

import argparse
import resource
import time

import numpy as np

from simtrip.classify.labels import UNLABELLED, Labels
from simtrip.classify.probe import RIDGE, ridge
from simtrip.classify.propagation import Graph, guess
from simtrip.measures.neighbors import nearest

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--count", type=int, default=1_000_000)
parser.add_argument("--width", type=int, default=128)
arguments = parser.parse_args()

# Ten classes in 16 dimensions, turned into the full width: real embeddings have few dimensions of their own too.
rng, rows = np.random.default_rng(0), np.arange(arguments.count)
y = rows % 10
latent = rng.standard_normal((10, 16), np.float32)[y] + 0.7 * rng.standard_normal((len(y), 16), np.float32)
features = latent @ rng.standard_normal((16, arguments.width), np.float32)
features /= np.sqrt(np.einsum("ij,ij->i", features, features))[:, None]

start = time.perf_counter()
graph = Graph(features)
searched = time.perf_counter()
logits = ridge(features[:1000], y[:1000], 10, np.ones(1000), RIDGE)(features)
guesses = guess(graph, logits, Labels(np.where(rows < 1000, y, UNLABELLED), rows, 10))
print(f"search {searched - start:.0f} s, propagation {time.perf_counter() - searched:.0f} s")
print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB")
true = nearest(features[:200], features, 11)[1][:, 1:]
print(f"recall of ten neighbours {(graph.neighbours[:200, :, None] == true[:, None]).any(2).mean():.3f}")
print(f"accuracy from 1,000 labels {(guesses.probabilities.argmax(1) == y).mean():.3f}")

"""Adds the spec's sample instantiations that `types.pickle` lacks, each pickled under its source text."""

import pickle

from conformance.harness import load

from . import TYPES

stored = pickle.loads(TYPES.read_bytes()) if TYPES.exists() else {}
for entity in load().entities.values():
    if entity.sample_code:
        stored.setdefault(entity.sample_code, pickle.dumps(entity.sample()))
TYPES.write_bytes(pickle.dumps(stored))

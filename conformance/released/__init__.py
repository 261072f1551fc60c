"""What a release gave its users, which every later one must honour. Add to these files; never edit them.

- `surface.json`: each public name of 0.1.0, and its parameters in order.
- `surface-<version>.txt`: a later release's names, parameters and flags. `surface.py` writes and reads them.
- `tuning-v1.json`: a tuning file that `autotune()` wrote on an H100.
- `profile.gemm.csv`: what `cutlass-py profile --output` wrote on a CPU.
- `types.pickle`: instantiations of 0.1.0's templates, as `python -m conformance.released` wrote them.
- `site.txt`: the site's pages and anchors, as `python -m conformance.site.anchors` wrote them.
"""

from pathlib import Path

SURFACE, TUNING_V1, TYPES = (
    Path(__file__).with_name(name) for name in ("surface.json", "tuning-v1.json", "types.pickle")
)
SITE_ANCHORS = Path(__file__).with_name("site.txt")
PROFILE_CSV = Path(__file__).with_name("profile.gemm.csv")

"""`grouped_matmul`."""

from __future__ import annotations

from typing import Any

from ._matmul import matmul
from ._quantized import Grouped


def grouped_matmul(
    x: Any,
    w: Any,
    offsets: Any,
    *,
    bias: Any = None,
    activation: str | None = None,
    gated: bool = False,
    out: Any = None,
    out_dtype: Any = None,
    batch_invariant: bool = False,
    stream: Any = None,
) -> Any:
    """Compute a product for each group of `x`'s rows, or of its columns, as a mixture of experts does.

    Group ``g`` runs from ``offsets[g - 1]``, or 0, to ``offsets[g]``, and may have any size. With ``r`` for
    that range, there are two forms:

    - If `w` has shape ``(e, k, n)``, the result has shape ``(m, n)``, and its rows ``r`` are ``x[r] @ w[g]``.
      Rows past the last offset are zeros.
    - If `w` has shape ``(k, n)``, the result has shape ``(e, m, n)``, and its matrix ``g`` is
      ``x[:, r] @ w[r]``. That is the gradient of the first form's weights.

    The host of a GPU never reads `offsets`, so the call does not wait, and a CUDA graph may replay it with
    other offsets. Types, libraries, autograd, autocast and ``torch.compile`` are as for `matmul`.

    Args:
        x: The left factor, of shape ``(m, k)``. It may be `Quantized`.
        w: The right factor, which may be `Quantized`. With `gated`, it has ``2 * n`` columns or is a pair.
        offsets: Each group's end, as int32 or int64 of shape ``(e,)``, on the factors' device. A GPU clamps
            each between the end before it and the length of the axis.
        bias: A row for each group, of shape ``(e, n)``. With `gated`, it has ``2 * n`` columns or is a pair.
        activation: As for `matmul`.
        gated: Give ``activation(gate) * up``, as `matmul` does. It is for the first form.
        out: Where the result goes, which also sets its type. It may overlap the inputs.
        out_dtype: The result's type, by default as for `matmul`.
        batch_invariant: Give each row the bits that `matmul` gives it with this option. It is for the first
            form, with no `Quantized` factor.
        stream: As for `matmul`.

    Returns:
        `out`, or a new packed array of `x`'s library.

    Raises:
        TypeError: A type is unsupported or conflicts with another.
        ValueError: Shapes or devices disagree, `out` cannot be written, a gradient could not be recorded, or
            on a CPU the offsets fall or pass the end of their axis.
    """
    return matmul(
        x,
        Grouped(w, offsets),
        bias=bias,
        activation=activation,
        gated=gated,
        out=out,
        out_dtype=out_dtype,
        batch_invariant=batch_invariant,
        stream=stream,
    )

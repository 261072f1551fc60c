"""The fuzzer's problems, on tensors and in modes that PyTorch's dispatcher has to interpret."""

import pytest

from conformance.fuzz.cases import GROUP, Case, case
from conformance.support.hard_values import verify
from conformance.support.libraries import TORCH_CPU

pytestmark = pytest.mark.torch


@pytest.mark.usefixtures("torch")
@pytest.mark.parametrize("turn", range(7))
def test_a_disguise_changes_no_result(turn):
    from conformance.fuzz.disguises import DISGUISES

    for group in range(turn, 140, len(DISGUISES)):
        if isinstance(drawn := case(13, group * GROUP), Case):
            verify(TORCH_CPU, drawn.product, drawn.kind, [*DISGUISES.values()][turn])

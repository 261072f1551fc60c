"""The fuzzer's problems, on tensors and in modes that PyTorch's dispatcher has to interpret."""

import pytest

from conformance.fuzz.cases import GROUP, Case, case
from conformance.support.hard_values import verify
from conformance.support.libraries import TORCH_CPU

pytestmark = pytest.mark.torch
TURNS = 7  # Counting the disguises here would import PyTorch into every run.


@pytest.mark.usefixtures("torch")
@pytest.mark.parametrize("turn", range(TURNS))
def test_a_disguise_changes_no_result(turn):
    from conformance.fuzz.disguises import DISGUISES

    assert len(DISGUISES) == TURNS
    for group in range(turn, 140, TURNS):
        if isinstance(drawn := case(13, group * GROUP), Case):
            verify(TORCH_CPU, drawn.product, drawn.kind, [*DISGUISES.values()][turn])

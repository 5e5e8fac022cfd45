import pytest
import torch

from hdenet_training.network.soap import Soap


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("seed", range(3))
def test_steps_stay_near_the_rate_when_low_rank_gradients_change_direction(seed, dtype):
    """Adam moves each coordinate by about its rate, in whatever orthonormal basis it works."""
    generator, rate = torch.Generator().manual_seed(seed), 0.01
    weight = torch.zeros(2, 16, 16)
    optimizer = Soap([weight], rate, (0.9, 0.95), 0.0, dtype)
    for step in range(100):
        if step % 4 == 0:
            left, right = torch.randn(2, 2, 16, 1, generator=generator)
        weight.grad, before = left @ right.mT, weight.clone()
        optimizer.step()
        assert (weight - before).square().mean().sqrt() < 2 * rate

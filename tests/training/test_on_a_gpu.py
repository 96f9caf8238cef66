import numpy as np
import pytest
import torch
from torch import nn

from simtrip.recipes.loading import load_recipe
from simtrip.training.hardware import Hardware
from simtrip.training.loop import train

pytestmark = pytest.mark.gpu


class Regression(nn.Module):
    def __init__(self, reads_back):
        super().__init__()
        torch.manual_seed(0)
        self.layers = nn.Sequential(nn.Linear(8, 32), nn.BatchNorm1d(32), nn.Dropout(0.2), nn.ReLU(), nn.Linear(32, 8))
        self.reads_back, self.calls = reads_back, 0

    def forward(self, points):
        self.calls += 1
        outputs = self.layers(points / points.std().item() if self.reads_back else points)
        return (outputs - points).square().mean(), outputs


def trained(replay, precision=torch.float32, optimiser="adamw", reads_back=False):
    task, settings = Regression(reads_back), load_recipe().pretrain.but(optimiser=optimiser, rate=0.01)
    hardware = Hardware(torch.device("cuda:0"), precision)

    def batches(step, rng):
        return (torch.from_numpy(rng.standard_normal((64, 8), np.float32)).cuda(),)

    return task, train(task, batches, settings, 60, hardware, seed=0, name="Test", replay=replay)


@pytest.mark.parametrize("optimiser", ["adamw", "sgd"])
@pytest.mark.parametrize("precision", [torch.float32, torch.bfloat16, torch.float16])
def test_replayed_steps_train_as_plain_ones_do(precision, optimiser):
    (replayed, history), (plain, expected) = (trained(replay, precision, optimiser) for replay in (True, False))
    assert replayed.calls < 10 < plain.calls
    np.testing.assert_allclose(history, expected, atol=1e-3)
    torch.testing.assert_close(replayed.state_dict(), plain.state_dict(), atol=1e-3, rtol=0)


def test_a_network_that_reads_a_value_back_is_not_recorded():
    (task, history), (_, expected) = (trained(replay, reads_back=True) for replay in (True, False))
    assert task.calls == 60
    np.testing.assert_allclose(history, expected, atol=1e-5)

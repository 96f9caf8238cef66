"""SimTrip's views, heads and loss in a plain PyTorch loop."""

import numpy as np
import torch
from sklearn.datasets import load_digits
from torch import nn

import simtrip

torch.manual_seed(0)
images = np.repeat(load_digits().images[..., None] * 15, 3, axis=3).astype(np.uint8)  # [count, side, side, channels]
views = simtrip.Views(simtrip.load_recipe("simtrip-paper", {"views.size": 16, "views.area": [0.6, 1]}).views, seed=0)

encoder = nn.Sequential(nn.Conv2d(3, 16, 4, stride=2), nn.BatchNorm2d(16), nn.ReLU(), nn.Flatten())
project = simtrip.projection_head(16 * 7 * 7, [128, 128, 128])
predict = simtrip.prediction_head(128, 32)
criterion = simtrip.TriLoss()
optimiser = torch.optim.AdamW(nn.ModuleList([encoder, project, predict]).parameters())

for batch in np.array_split(images, 28):
    projections = [project(encoder(view / 255)) for view in views(batch)]
    loss = criterion([predict(projection) for projection in projections], projections)
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
print(f"loss {loss.item():.2f}")

"""Writes each network in PyTorch's formats and as ONNX, for exports.mjs. exports_keras.py has the same networks.

Usage: python exports_torch.py FOLDER
"""

import sys
import warnings
from pathlib import Path

import torch
from torch import Tensor, nn


class Recurrent(nn.Module):
    def __init__(self, layer: nn.Module, width: int) -> None:
        super().__init__()
        self.layer = layer
        self.head = nn.Linear(width, 12)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.layer(x)[0])


def convolutional() -> nn.Module:
    first = [nn.Conv2d(3, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(2)]
    second = [nn.Conv2d(16, 32, 3), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten()]
    return nn.Sequential(*first, *second, nn.Linear(32, 4))


def policy() -> nn.Module:
    first = [nn.Linear(48, 512), nn.ELU(), nn.Linear(512, 256), nn.LayerNorm(256), nn.SiLU()]
    return nn.Sequential(*first, nn.Linear(256, 12))


NETWORKS = {
    "tiny": (nn.Sequential(nn.Linear(4, 64), nn.Tanh(), nn.Linear(64, 2)), (1, 4)),
    "policy": (policy(), (1, 48)),
    "cnn": (convolutional(), (1, 3, 32, 32)),
    "lstm": (Recurrent(nn.LSTM(47, 64, batch_first=True), 64), (1, 20, 47)),
    "gru": (Recurrent(nn.GRU(16, 32, batch_first=True, bidirectional=True), 64), (1, 20, 16)),
    "transformer": (nn.Sequential(nn.TransformerEncoderLayer(64, 4, 128, batch_first=True)), (1, 16, 64)),
}

warnings.simplefilter("ignore")
for name, (network, shape) in NETWORKS.items():
    folder = Path(sys.argv[1]) / name
    folder.mkdir(parents=True, exist_ok=True)
    network.eval()
    example = (torch.randn(shape),)
    torch.onnx.export(network, example, folder / "model.onnx", input_names=["x"], output_names=["y"], dynamo=False)
    torch.jit.save(torch.jit.script(network), folder / "scripted.pt")
    torch.export.save(torch.export.export(network, example), folder / "exported.pt2")
    with torch.no_grad():
        torch.jit.save(torch.jit.trace(network, example, check_trace=False), folder / "traced.pt")

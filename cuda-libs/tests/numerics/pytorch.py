"""Writes PyTorch's results, on the GPU, for the inputs that pytorch.rs left in a folder. Every file holds raw numbers."""

import sys
from pathlib import Path

import numpy
import torch

folder = Path(sys.argv[1])
a, b = (torch.from_numpy(numpy.fromfile(folder / name, numpy.float32)).cuda().reshape(4, 96, 160) for name in "ab")
results: dict[str, torch.Tensor] = {
    "gemm": a @ b.mT,
    "gemm_bf16": (a.bfloat16() @ b.bfloat16().mT).float(),
    "dot": torch.dot(a.flatten(), b.flatten()),
    "nrm2": a.norm(),
    "fft": torch.view_as_real(torch.fft.fft2(torch.view_as_complex(a.reshape(4, 96, 80, 2)))),
    "fft_real": torch.view_as_real(torch.fft.rfftn(a)),
    "argsort": a.flatten().argsort(stable=True),
    "scan": a.flatten().cumsum(0),
    "histogram": a.histc(64, -1, 1),
    "argmax": a.flatten().argmax(),
}
for name, result in results.items():
    result.double().contiguous().cpu().numpy().tofile(folder / name)

"""Greedy decoding at the smallest GPT-2's shape in PyTorch's eager mode, as the example `transformer` does it.

It is as lean as eager code gets: plain functions, a cache that is allocated once, fused attention, and no wait between tokens.
"""

import sys
import time

import torch
from torch import Tensor
from torch.nn import functional

LAYERS, WIDTH, HEADS, VOCABULARY, CONTEXT = 12, 768, 12, 50257, 1024


@torch.inference_mode()
def tokens_a_second(dtype: torch.dtype, tokens: int) -> float:
    def tensor(*shape: int, deviation: float = 1.0) -> Tensor:
        return (torch.randn(shape, device="cuda") * deviation).to(dtype)

    def linear(outputs: int, inputs: int) -> tuple[Tensor, Tensor]:
        return tensor(outputs, inputs, deviation=inputs**-0.5), tensor(outputs, deviation=0.1)

    def norm() -> tuple[Tensor, Tensor]:
        return 1 + tensor(WIDTH, deviation=0.1), tensor(WIDTH, deviation=0.1)

    of_tokens, of_positions, last_norm = tensor(VOCABULARY, WIDTH), tensor(CONTEXT, WIDTH), norm()
    to_logits, _ = linear(VOCABULARY, WIDTH)
    layers = [
        (norm(), linear(3 * WIDTH, WIDTH), linear(WIDTH, WIDTH), norm(), linear(4 * WIDTH, WIDTH), linear(WIDTH, 4 * WIDTH))
        for _ in range(LAYERS)
    ]
    caches = [tensor(2, 1, HEADS, CONTEXT, WIDTH // HEADS) for _ in layers]

    def decode() -> float:
        token = torch.zeros(1, dtype=torch.long, device="cuda")
        torch.cuda.synchronize()
        start = time.perf_counter()
        for position in range(tokens):
            x = of_tokens[token] + of_positions[position]
            for (first_norm, qkv, out, second_norm, up, down), cache in zip(layers, caches):
                parts = functional.linear(functional.layer_norm(x, (WIDTH,), *first_norm), *qkv).view(3, 1, HEADS, 1, -1)
                cache[:, :, :, position : position + 1] = parts[1:]
                heads = functional.scaled_dot_product_attention(parts[0], *cache[:, :, :, : position + 1])
                x = x + functional.linear(heads.reshape(1, WIDTH), *out)
                hidden = functional.linear(functional.layer_norm(x, (WIDTH,), *second_norm), *up)
                x = x + functional.linear(functional.gelu(hidden, approximate="tanh"), *down)
            token = functional.linear(functional.layer_norm(x, (WIDTH,), *last_norm), to_logits).argmax(-1)
        torch.cuda.synchronize()
        return tokens / (time.perf_counter() - start)

    # The first pass loads the kernels for each length.
    return max(decode() for _ in range(3))


# cuDNN's attention builds a plan for each new length, which would make this peer far slower.
torch.backends.cuda.enable_cudnn_sdp(False)
for name, dtype in [("f32", torch.float32), ("bf16", torch.bfloat16)]:
    print(f"{name}: {tokens_a_second(dtype, int(sys.argv[1])):.0f} tokens a second.")

"""A small transformer block, with one cause of a difference planted in it at a time.

Run with a device and names of plants, it prints what `cudaup.compare` says of each.
"""

import json
import sys

import torch
import torch.nn.functional as F
from torch import nn

import cudaup

WIDTH, HEADS = 256, 4


def dynamo(h):
    return h.clone().addcdiv_(h, h.abs() + 1, value=0.3)


def decomposition(h):
    return F.layer_norm(h, (WIDTH,))


def fusion(h):
    return h * h.flip(-1) + h


def rounding(h):
    return ((h.bfloat16() * h.bfloat16()) * h.bfloat16()).float()


def libdevice(h):
    return torch.atan(h)


def ftz(h):
    tiny = h * 1e-20 * 1e-20
    return torch.sin(tiny) * 1e20 * 1e20


def approximate(h):
    return h / h.abs().clamp(min=0.37).flip(-1)


def reduction(h):
    return h - h.sum(-1, keepdim=True)


def algorithm(h):
    return h**7


def random(h):
    return F.dropout(h)


def nondeterministic(h):
    rows = torch.zeros(h.shape[0] * h.shape[1] * 64, dtype=torch.long, device=h.device)
    return h + torch.zeros_like(h[0, :1]).index_add_(0, rows, h.flatten(0, 1).repeat(64, 1))


def nothing(h):
    return h


class Block(nn.Module):
    """With no plant it is bit-equal: it has no norm, and its attention is one library kernel."""

    def __init__(self, plant):
        super().__init__()
        self.plant = plant
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH, bias=False)
        self.out = nn.Linear(WIDTH, WIDTH, bias=False)
        self.up = nn.Linear(WIDTH, 2 * WIDTH, bias=False)
        self.down = nn.Linear(2 * WIDTH, WIDTH, bias=False)

    def forward(self, x):
        q, k, v = self.qkv(x).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        attended = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.out(attended.transpose(1, 2).flatten(2))
        return x + self.down(F.relu(self.up(self.plant(x))))


def main(device, *names):
    found = {}
    for name in names:
        torch.manual_seed(0)
        block, x = Block(globals()[name]).to(device), torch.randn(2, 16, WIDTH, device=device)
        with torch.no_grad():
            comparison = cudaup.compare(block, x)
        print(name, comparison, sep=": ", file=sys.stderr)
        found[name] = comparison.to_dict()
    print(json.dumps(found))


if __name__ == "__main__":
    main(*sys.argv[1:])

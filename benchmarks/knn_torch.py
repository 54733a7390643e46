"""PyTorch's exact searches, as peers for the GPU benchmark. It is imported only if PyTorch is installed."""

import numpy as np
import torch

_SCORES = 1 << 28  # in memory at a time


def _float32(queries, references):
    return queries @ references.T


def _float16(queries, references):
    return torch.mm(queries, references.T, out_dtype=torch.float32)


def _int8(queries, references):
    if len(queries) == 1:  # the int8 product takes no fewer than eight columns
        return torch._int_mm(references, queries.repeat(8, 1).T)[:, :1].T
    return torch._int_mm(queries, references.T)


# int8 values fit the mantissa of half precision and of TF32, and all sums stay below 2**24, so each way is exact.
PRODUCTS = {"int8": (torch.int8, _int8), "float16": (torch.float16, _float16), "float32": (torch.float32, _float32)}


def searcher(name, references, device="cuda"):
    """A function from queries and k to distances and rows, all on the host, with the references on the device."""
    torch.set_float32_matmul_precision("high" if device == "cuda" else "highest")
    dtype, product = PRODUCTS[name]
    stored = torch.from_numpy(references).to(device)
    norms = torch.cat([part.float().square().sum(dim=1) for part in stored.split(1 << 20)])
    norms = norms.int() if dtype == torch.int8 else norms
    stored = stored.to(dtype)

    def search(queries, k):
        on_host, queries = queries, torch.from_numpy(queries).to(device).to(dtype)
        step = _SCORES // len(queries)
        found = []
        for start in range(0, len(stored), step):
            scores = torch.add(norms[start : start + step], product(queries, stored[start : start + step]), alpha=-2)
            scores, rows = scores.topk(min(k, scores.shape[1]), largest=False)
            found.append((scores, rows + start if start else rows))
        if len(found) > 1:
            scores, places = torch.cat([part[0] for part in found], dim=1).topk(k, largest=False)
            rows = torch.cat([part[1] for part in found], dim=1).gather(1, places)
        own_norms = np.einsum("ij,ij->i", on_host, on_host, dtype=np.int32)[:, None]  # while the GPU works
        return scores.cpu().numpy() + own_norms, rows.cpu().numpy()

    return search


def release():
    torch.cuda.empty_cache()

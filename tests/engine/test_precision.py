"""Each faster arithmetic against plain fp32, on the CPU and, where there is one, on a GPU."""

import pytest
import torch

import likelier
from likelier.batching import Passes
from likelier.engine.causal import unfused_attention
from likelier.engine.hardware import Hardware
from likelier.engine.products import RoundedLinear, fastest
from likelier.errors import LikelierError, TooLarge

STATES = ["my parcel is late", "", "i was billed twice and my card is lost " * 4]
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def largest_gap(folder, questions, states=STATES, **hardware):
    plain = likelier.load(folder, device="cpu", precision="fp32").decide_many(states, questions)
    fast = likelier.load(folder, **hardware).decide_many(states, questions)
    return max(
        abs(a.probabilities[name][option] - value)
        for a, b in zip(plain, fast, strict=True)
        for name, values in b.probabilities.items()
        for option, value in values.items()
    )


@pytest.mark.parametrize(("precision", "error"), [("fp32", 1e-6), ("bf16", 0.01), ("int8", 0.02)])
@torch.no_grad()
def test_fused_layers_equal_the_plain_ones_side_by_side(precision, error):
    torch.manual_seed(0)
    parts, rows = [torch.nn.Linear(64, 48) for _ in range(3)], torch.randn(10, 64)
    plain = torch.cat([part(rows) for part in parts], 1)
    fused = fastest(parts, Hardware.choose("cpu", precision), None)(rows)
    assert (fused - plain).norm() < error * plain.norm()


@torch.no_grad()
def test_int8_survives_a_channel_that_is_always_large():
    torch.manual_seed(0)
    linear, rows = torch.nn.Linear(64, 48), torch.randn(40, 64)
    rows[:, 7] = 200 + 10 * rows[:, 7]
    sample, rows = rows.chunk(2)
    smoothed, naive = (
        (RoundedLinear(linear.weight, linear.bias, known)(rows) - linear(rows)).std()
        for known in (sample, None)
    )
    assert smoothed < 0.02 < naive / 10


@torch.no_grad()
def test_in_int8_no_token_affects_another():
    torch.manual_seed(0)
    rounded, rows = RoundedLinear(torch.randn(48, 64), torch.randn(48), None), torch.randn(9, 64)
    company = torch.cat([rows, 1000 * rows, 0 * rows])
    assert torch.equal(rounded(company)[:9], rounded(rows))
    assert rounded(company).isfinite().all()


@pytest.mark.parametrize("precision", ["bf16", "int8"])
def test_a_cpu_precision_stays_near_fp32(trunk, questions, precision):
    assert 0 < largest_gap(trunk("deberta"), questions, device="cpu", precision=precision) < 0.05


@pytest.mark.parametrize("family", ["llama", "lfm2", "qwen3_5"])
def test_a_causal_trunk_in_bf16_stays_near_fp32(trunk, questions, family):
    assert 0 < largest_gap(trunk(family), questions, device="cpu", precision="bf16") < 0.05


@pytest.mark.parametrize(("masked", "causal"), [(False, False), (True, False), (False, True)])
def test_unfused_attention_equals_torchs(masked, causal):
    torch.manual_seed(0)
    queries, (keys, values) = torch.randn(2, 6, 5, 8), torch.randn(2, 2, 3, 5, 8)
    mask = (torch.rand(2, 1, 5, 5) < 0.5) | torch.eye(5, dtype=torch.bool) if masked else None
    plain = torch.nn.functional.scaled_dot_product_attention(
        queries, keys, values, mask, is_causal=causal, scale=1, enable_gqa=True
    )
    torch.testing.assert_close(unfused_attention(queries, keys, values, mask, causal), plain)


def test_without_bf16_instructions_the_cpu_runs_fp32(trunk, questions, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx2": True})
    assert Hardware.choose("cpu").precision == "fp32"
    for precision in ("bf16", "int8"):  # A model whose error bound needs one still runs.
        assert largest_gap(trunk("deberta"), questions, device="cpu", precision=precision) < 0.05


@pytest.mark.parametrize(
    ("capabilities", "precision"),
    [
        ({"avx512_bf16": True, "sse4a": True}, "bf16"),
        ({"avx512_bf16": True, "amx_bf16": True}, "bf16"),
        ({"avx512_bf16": True}, "fp32"),
        ({"sse4a": True}, "fp32"),
    ],
)
def test_bf16_is_the_default_only_where_it_is_faster(capabilities, precision, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: capabilities)
    assert Hardware.choose("cpu").precision == precision


def test_a_pass_that_runs_out_of_memory_is_retried_smaller(model, questions):
    jobs = [model.prepare(state, questions) for state in STATES * 3]
    largest = max(job.tokens for job in jobs)

    def compute(batch):
        if sum(job.tokens for job in batch) > largest:
            raise torch.OutOfMemoryError
        return [job.tokens for job in batch]

    assert Passes(10**6).run(compute, jobs) == [job.tokens for job in jobs]
    largest -= 1
    with pytest.raises(TooLarge):
        Passes(10**6).run(compute, jobs)


@needs_gpu
@pytest.mark.parametrize("family", ["deberta", "llama", "lfm2", "qwen3_5", "mistral"])
@pytest.mark.parametrize(("precision", "gap"), [("fp32", 1e-3), ("bf16", 0.1)])
def test_a_gpu_agrees_with_the_cpu(trunk, questions, family, precision, gap):
    states = [*STATES, "the parcel is late and broken please help " * 25]
    assert largest_gap(trunk(family), questions, states, device="cuda", precision=precision) < gap


@needs_gpu
def test_a_gpu_refuses_int8():
    with pytest.raises(LikelierError, match="for CPUs"):
        Hardware.choose("cuda", "int8")

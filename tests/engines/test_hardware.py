import math

import pytest
import torch

import pppl
from pppl.engines import hardware
from tests import tiny

TEXT = "the cat sat on the mat and the dog sat on the desk"
CPUS = {
    "arm": set(),
    "avx2": {"avx2"},
    "vnni": {"avx2", "avx512_vnni"},
    "bf16": {"avx2", "avx512_vnni", "avx512_bf16"},
}


@pytest.mark.parametrize(
    ("cpu", "kind", "picked"),
    [
        ("arm", "bert", "fp32"),
        ("avx2", "bert", "int8-7bit"),
        ("vnni", "bert", "int8-8bit"),
        ("bf16", "gpt2", "int8-8bit"),
        ("vnni", "gemma2", "fp32"),
        ("bf16", "gemma2", "half"),
    ],
)
def test_the_signature_names_the_numbers_that_fast_picks(folder_of, monkeypatch, cpu, kind, picked):
    monkeypatch.setattr(hardware, "_has", CPUS[cpu].__contains__)
    scorer = pppl.loading.open_scorer(folder_of(kind), pppl.options.LoadOptions())
    assert f"|precision:{picked}|" in scorer.using(fast=True).signature


@pytest.mark.parametrize("kind", ["bert", "gpt2"])
def test_scores_are_the_same_with_onednn_off(tiny_model, folder_of, monkeypatch, kind):
    expected = tiny.logprobs(tiny_model(kind).score(TEXT))
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)
    scorer = pppl.load(folder_of(kind), check_head=False)
    assert tiny.logprobs(scorer.score(TEXT)) == pytest.approx(expected, abs=1e-4)
    assert tiny.logprobs(scorer.score(TEXT, precision="half")) == pytest.approx(expected, abs=0.1)
    with pytest.raises(pppl.PpplError, match="runs at fp32 or half"):
        scorer.score(TEXT, precision="int8")


@pytest.mark.parametrize("kind", ["bert", "gpt2"])
def test_a_host_program_cannot_lower_fp32(tiny_model, folder_of, kind):
    expected = tiny_model(kind).score(TEXT)
    torch.set_float32_matmul_precision("medium")
    try:
        with torch.autocast("cpu", torch.bfloat16):
            assert pppl.load(folder_of(kind), check_head=False).score(TEXT) == expected
            assert torch.is_autocast_enabled("cpu")
        assert torch.get_float32_matmul_precision() == "medium"
    finally:
        torch.set_float32_matmul_precision("highest")


@pytest.mark.parametrize(
    ("files", "cpus"),
    [
        ({}, math.inf),
        ({"sys/fs/cgroup/cpu.max": "max 100000"}, math.inf),
        ({"sys/fs/cgroup/cpu.max": "150000 100000"}, 2),
        ({"sys/fs/cgroup/cpu/cpu.cfs_quota_us": "50000", "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000"}, 1),
        ({"sys/fs/cgroup/cpu/cpu.cfs_quota_us": "-1", "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000"}, math.inf),
        ({"proc/self/cgroup": "0::/jobs/one", "sys/fs/cgroup/jobs/cpu.max": "300000 100000"}, 3),
    ],
)
def test_a_containers_quota_is_read(tmp_path, files, cpus):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert hardware.cpu_quota(tmp_path) == cpus


def test_threads_keep_within_the_quota_unless_more_are_asked_for(monkeypatch):
    before = torch.get_num_threads()
    monkeypatch.setattr(hardware, "cpu_quota", lambda: 2)
    try:
        hardware.open_device(pppl.options.DeviceOptions(threads=5))
        assert torch.get_num_threads() == 5
        torch.set_num_threads(64)
        hardware.open_device(pppl.options.DeviceOptions())
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(before)


def test_running_out_of_memory_says_so(folder_of, monkeypatch):
    monkeypatch.setattr("pppl.models.checkpoint._read_tensor", lambda *_: torch.empty(1 << 58))
    for kind in "bert", "gpt2":
        with pytest.raises(pppl.PpplError, match="out of memory"):
            pppl.load(folder_of(kind), check_head=False)

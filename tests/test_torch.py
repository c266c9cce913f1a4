"""The user's torch is left alone, under threads too, and its usual modes change no result."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from bloch_nb.numerics.parallel import CHUNK_NUMBERS, in_chunks

# Threads


@pytest.fixture
def two_cores():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


def thread_counts():
    "What torch, OpenMP and MKL (if it is there) each say that this thread may use."
    return set(re.findall(r"(?:num|max)_threads\(\) : (\d+)", torch.__config__.parallel_info()))


def in_a_new_thread(work):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work).result()


def test_a_thread_that_starts_during_a_query_keeps_the_usual_cores(two_cores):
    def work(chunk):
        return thread_counts(), in_a_new_thread(thread_counts)

    usual = in_a_new_thread(thread_counts)
    assert "2" in usual
    assert in_chunks(work, 4, CHUNK_NUMBERS) == [({"1"}, usual)] * 4
    assert in_a_new_thread(thread_counts) == usual and torch.get_num_threads() == 2


@pytest.mark.parametrize("grad", [True, False])
def test_workers_record_gradients_only_if_the_caller_does(two_cores, grad):
    with torch.set_grad_enabled(grad):
        assert in_chunks(lambda _: torch.is_grad_enabled(), 4, CHUNK_NUMBERS) == [grad] * 4

"""One limit holds for all threads."""

import subprocess
import sys

import torch

from anatreg.threads import QUERIES_PER_THREAD, one_thread, threads_for


def test_a_search_takes_no_more_threads_than_torch_is_allowed_or_than_repay_starting():
    before, many, found = torch.get_num_threads(), range(100 * QUERIES_PER_THREAD), []
    for allowed in (1, 3):
        torch.set_num_threads(allowed)
        with one_thread():
            inside = threads_for(many)
        found.append((threads_for(many), inside, threads_for(range(10))))
    torch.set_num_threads(before)
    assert found == [(1, 1, 1), (3, 3, 1)]


def test_a_search_takes_every_core_where_torch_is_not_installed():
    check = (
        "import os, sys; sys.modules['torch'] = None; from anatreg.threads import threads_for; "
        "assert threads_for(range(10**9)) == os.cpu_count()"
    )
    subprocess.run([sys.executable, "-c", check], check=True)

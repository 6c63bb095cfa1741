import multiprocessing
import signal
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from xr_tsgap import ks
from xr_tsgap.ks.core.blas import serial_blas
from xr_tsgap.ks.core.listed import ListedLikelihood


def test_threads_can_share_a_fit_and_its_data(skills, gappy, fitted):
    def work(_):
        return gappy.ks.fit_blim(skills).log_likelihood, fitted.log_loss(gappy), fitted.gof().G2

    with threadpool_limits(2, "blas"), ThreadPoolExecutor(4) as pool:
        before = threadpool_info()
        assert set(pool.map(work, range(8))) == {work(0)}
        assert threadpool_info() == before


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_blas_gets_its_threads_back_when_the_first_thread_in_is_not_the_last_out():
    # In a new process, since a limit that the test set would itself decide who may change it.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        before, during, after = pool.submit(overlapping_fits).result(timeout=120)
    if before == {1}:
        pytest.skip("BLAS has one thread here")
    assert (during, after) == ({1}, before)


def overlapping_fits():
    before = blas_threads()
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        for thread in first, second:
            thread.submit(serial_blas.__enter__).result()
        during = blas_threads()
        for thread in first, second:
            thread.submit(serial_blas.__exit__).result()
        return before, during, blas_threads()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_fits_run_in_child_processes_and_travel_back(skills, gappy, fitted, method):
    if method not in multiprocessing.get_all_start_methods():
        pytest.skip(f"no {method} on this platform")
    test = partial(
        ks.bootstrap_blim_incomplete, mask_model="fixed", statistic="X2", seed=0, threads=2
    )
    here = test(skills, gappy, 3)
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        there = pool.submit(test, skills, gappy, 3).result(timeout=120)
    assert there.replicates.equals(here.replicates)
    assert there.estimate.summary().equals(fitted.summary())


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
@pytest.mark.parametrize("job", ["fit", "bootstrap"])
def test_ctrl_c_stops_the_work_and_leaves_no_thread(skills, gappy, fitted, monkeypatch, job):
    steps, follow, once = [], ListedLikelihood.follow, threading.Lock()

    def counted(self, *arguments):
        point, values = follow(self, *arguments)
        steps.extend(values)
        if len(steps) >= 1000 and once.acquire(blocking=False):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return point, values

    monkeypatch.setattr(ListedLikelihood, "follow", counted)
    threads = set(threading.enumerate())
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        if job == "fit":
            gappy.ks.fit_blim(skills, n_restarts=2000)
        else:
            fitted.bootstrap(2000, mask_model="fixed", statistic="X2", threads=2, progress=False)
    signal.signal(signal.SIGINT, before)
    assert set(threading.enumerate()) <= threads
    assert len(steps) < 3000  # The whole job takes about 100,000.

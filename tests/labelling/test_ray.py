"""The test that starts a real Ray cluster, on loopback, runs only with LIKELIER_TEST_RAY=1."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from likelier.labelling import cluster
from likelier.tables import read_table


@pytest.fixture
def make_source(tickets, tmp_path):
    """Three partitions, one of them empty, and one row with no text."""

    def make(rows):
        table, half = tickets(rows), rows // 2 + 5
        table[40, "message"] = None
        for shop, part in {"01": table[:half], "02": table[:0], "10": table[half:]}.items():
            (tmp_path / "in" / f"shop={shop}").mkdir(parents=True)
            part.write_parquet(tmp_path / "in" / f"shop={shop}" / "a.parquet")
        return tmp_path / "in"

    return make


@pytest.fixture
def address(tmp_path, monkeypatch):
    if not os.environ.get("LIKELIER_TEST_RAY"):
        pytest.skip("set LIKELIER_TEST_RAY=1 to start a local Ray cluster")
    # Even with usage statistics off, Ray asks the cloud metadata addresses where it runs unless it
    # finds this file, and tells its own server that statistics are off unless it has no URL.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_USAGE_STATS_REPORT_URL", "")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # Keeps to loopback on any system.
    from ray.cluster_utils import Cluster

    settings = {"num_cpus": 2, "node_ip_address": "127.0.0.1", "include_dashboard": False}
    started = Cluster(initialize_head=True, head_node_args=settings)
    yield started.address
    started.shutdown()


def assert_like_one_process(cli, fitted, source, result):
    assert result.status == 0, result.err
    assert "Could not answer 1 row" in result.err
    assert "row 41: There is nothing to read" in result.err
    cli("label", source, "--model", fitted, "--out", source.with_name("one.parquet"))
    many, one = (read_table(source.with_name(name)) for name in ("out", "one.parquet"))
    assert_frame_equal(many, one, abs_tol=1e-5, check_column_order=False)
    assert {path.name for path in source.with_name("out").iterdir()} == {"shop=01", "shop=10"}


def test_two_workers_match_one_process_though_one_is_killed(cli, fitted, make_source, address):
    import psutil

    source = make_source(12_000)

    def kill_a_busy_worker():
        deadline = time.monotonic() + 300
        while time.monotonic() < deadline and not source.with_name("out").exists():
            if any(source.parent.glob(".out.progress/parts/*/part-*")):
                ours = psutil.Process().children(recursive=True)
                workers = [child for child in ours if child.name().startswith("ray::MapWorker")]
                for worker in workers:
                    if worker.cmdline()[0].endswith(".submit"):
                        worker.kill()
                        return len(workers)
            time.sleep(0.01)
        return 0

    with ThreadPoolExecutor(1) as pool:
        workers = pool.submit(kill_a_busy_worker)
        out = source.with_name("out")
        result = cli("label", source, "--model", fitted, "--out", out, "--ray", address)
    assert_like_one_process(cli, fitted, source, result)
    assert workers.result() == 2


def test_shards_may_run_twice_out_of_order_and_across_runs(cli, fitted, make_source, monkeypatch):
    source, sizes = make_source(60), []
    monkeypatch.setattr(cluster, "FEWEST_ROWS", 10)

    def run(plan, *_):
        worker = cluster._Worker(plan)
        sizes.append(len(plan.shards))
        for number in reversed(range(len(plan.shards))):
            worker({"item": [number] * (2 if number == 0 else 1)})
            if len(sizes) == 1 and number == 3:
                raise KeyboardInterrupt
            yield plan.shards[number]

    monkeypatch.setattr(cluster, "_run", run)
    command = ["label", source, "--model", fitted, "--out", source.with_name("out"), "--ray", "-"]
    assert cli(*command).status != 0
    assert_like_one_process(cli, fitted, source, cli(*command))
    assert sizes == [7, 3]
    assert pl.read_parquet(source.with_name("out")).height == 60


def test_a_shard_that_kills_every_worker_ends_the_run(cli, fitted, make_source, monkeypatch):
    def die(*_):
        raise MemoryError

    def run(plan, *_):
        while True:
            with suppress(MemoryError):
                cluster._Worker(plan)({"item": [1]})

    monkeypatch.setattr(cluster, "_run", run)
    monkeypatch.setattr(cluster, "write_part", die)
    source = make_source(60)
    result = cli("label", source, "--model", fitted, "--out", source.with_name("out"), "--ray", "-")
    assert "5 workers died on rows 1 to 25 of" in result.err

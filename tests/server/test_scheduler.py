import http.client
import json
from concurrent.futures import ThreadPoolExecutor
from threading import current_thread

import pytest

from likelier.errors import TooLarge
from likelier.server.metrics import Metrics
from likelier.server.responses import Overloaded
from likelier.server.scheduler import Scheduler
from likelier.server.threads import on_brief_thread

ROUTE = "/v1/systemone"


@pytest.fixture
def scheduler(held):
    yield (scheduler := Scheduler(1e6, Metrics()))
    held.release.set()
    scheduler.close()


@pytest.fixture
def job(model, questions):
    return lambda words: model.prepare("late " * words, questions)


def occupy(scheduler, held, job):
    future = scheduler.submit(held, job)
    assert held.entered.acquire(timeout=60)
    return future


def waiting(client):
    return client.service.metrics.registry.get_sample_value(
        "likelier_waiting_requests", {"lane": "short"}
    )


def assert_same(result, expected):
    for name, answer in expected.answers.items():
        assert result.answers[name].values == pytest.approx(answer.values, abs=1e-4)


def test_waiting_jobs_share_passes_under_the_budget(scheduler, held, model, job):
    occupy(scheduler, held, job(1))
    jobs = [job(words) for words in range(200, 212)]
    futures = [scheduler.submit(held, job) for job in jobs]
    held.release.set()
    for job, future in zip(jobs, futures, strict=True):
        assert_same(future.result(), model.run([job])[0])
    assert len(held.passes) == 3
    assert all(sum(job.tokens for job in jobs) <= 2048 for jobs in held.passes)


def test_only_the_short_lane_keeps_a_thread_that_ran_torch(scheduler, held, job):
    threads = []
    held.holds = lambda _: threads.append(current_thread())
    scheduler.submit(held, job(1)).result()
    assert list(scheduler.run_many(held, [job(1)]))
    short, long = threads
    long.join(60)
    assert short.is_alive()
    assert not long.is_alive()


def test_a_brief_thread_hands_back_its_result_or_its_error():
    assert on_brief_thread(current_thread) is not current_thread()
    with pytest.raises(ZeroDivisionError):
        on_brief_thread(lambda: 1 / 0)


def test_a_pass_holds_one_models_jobs(scheduler, held, model, job):
    occupy(scheduler, held, job(1))
    futures = [scheduler.submit(owner, job(2)) for owner in (held, model, held)]
    held.release.set()
    assert all(future.result() for future in futures)
    assert list(map(len, held.passes)) == [1, 2]


def test_a_long_job_does_not_hold_up_short_ones(scheduler, held, job):
    held.holds = lambda jobs: jobs[0].tokens > 2048
    long = occupy(scheduler, held, job(2100))
    assert scheduler.submit(held, job(3)).result(60)
    assert not long.done()


def test_one_failure_spares_the_rest_of_its_pass(scheduler, held, model, job):
    occupy(scheduler, held, job(1))
    jobs = [job(2), job(3), job(4)]

    def fail(batch):
        if any(job is jobs[1] for job in batch):
            raise TooLarge("no room.")

    held.holds = fail
    futures = [scheduler.submit(held, job) for job in jobs]
    held.release.set()
    assert isinstance(futures[1].exception(), TooLarge)
    assert len(held.passes[1]) == 3
    for index in (0, 2):
        assert_same(futures[index].result(), model.run([jobs[index]])[0])


def test_closing_finishes_what_was_accepted_and_takes_no_more(scheduler, model, job):
    futures = [scheduler.submit(model, job(300)) for _ in range(8)]
    scheduler.close()
    assert all(future.result(0) for future in futures)
    with pytest.raises(Overloaded):
        scheduler.submit(model, job(1))


def test_bulk_work_comes_in_order_and_is_never_refused(model, job):
    scheduler, jobs = Scheduler(0, Metrics()), [job(words) for words in range(300, 312)]
    for result, expected in zip(scheduler.run_many(model, jobs), model.run(jobs), strict=True):
        assert_same(result, expected)
    scheduler.close()


@pytest.mark.parametrize("bound", [{"max_requests": 2}, {"max_wait_seconds": 1000}])
def test_past_the_bound_requests_get_529_and_health_still_answers(serve, held, ask, until, bound):
    client = serve(held, **bound)
    with ThreadPoolExecutor() as pool:
        accepted = [pool.submit(client.post, ROUTE, json=ask)]
        assert held.entered.acquire(timeout=60)
        accepted.append(pool.submit(client.post, ROUTE, json=ask))
        until(lambda: waiting(client) == 1)
        if "max_wait_seconds" in bound:
            client.service.scheduler.short._pace.record(held, seconds=1000, tokens=1)
        refused = client.post(ROUTE, json=ask)
        probes = [client.get(path).status_code for path in ("/health", "/ready")]
        held.release.set()
    assert (refused.status_code, probes) == (529, [200, 503])
    assert refused.json()["detail"]["error_type"] == "overloaded_error"
    assert int(refused.headers["retry-after"]) >= 1
    assert [future.result().status_code for future in accepted] == [200, 200]
    assert client.post(ROUTE, json=ask).status_code == 200


def test_work_for_a_client_that_has_gone_is_dropped(serve, held, ask, job, until):
    client = serve(held, max_requests=1)
    first = occupy(client.service.scheduler, held, job(1))
    connection = http.client.HTTPConnection("127.0.0.1", client.base_url.port)
    connection.request("POST", ROUTE, json.dumps(ask))
    until(lambda: waiting(client) == 1)
    connection.close()
    until(lambda: waiting(client) == 0)
    held.release.set()
    first.result()
    assert client.post(ROUTE, json=ask).status_code == 200
    assert list(map(len, held.passes)) == [1, 1]
    assert 'status="499"} 1.0' in client.get("/metrics").text

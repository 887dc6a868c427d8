"""Measure `likelier serve`, one part at a time.

    python benchmarks/serve_bench.py load DATA       1, 8 and 64 clients, beside the library
    python benchmarks/serve_bench.py overhead DATA   what HTTP adds to one request
    python benchmarks/serve_bench.py overload DATA   five times the capacity, for two minutes
    python benchmarks/serve_bench.py peer DATA       beside `transformers serve` (needs openai)
    python benchmarks/serve_bench.py coherence       jevbench's mini suite (needs jevbench)

`--model tiny` is a random model of three small layers, which leaves HTTP as much of the cost.
"""

import argparse
import asyncio
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil
from serve_harness import ROUTE, Client, Workload, closed_loop, milliseconds, server

import likelier

PEER_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PATIENT = "--max-wait=3600"  # A bounded load queues, and is never refused.


def ours(model, *flags):
    return server("likelier", *([f"--model={model}"] if model else []), *flags)


def row(name, rate, latencies, note=""):
    p50, p99 = (milliseconds(latencies, percentile) for percentile in (50, 99))
    figures = f"{rate:8.2f} a second  p50 {p50:8.1f} ms  p99 {p99:8.1f} ms  n {len(latencies):5}"
    print(f"{name:<28}{figures}  {note}", flush=True)


def timed(function, *arguments):
    started = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - started


def states_for(workload, duration):
    deadline = time.perf_counter() + duration
    while time.perf_counter() < deadline:
        yield workload.state()


def load(args, workload):
    with ours(args.model, PATIENT) as (_, port):
        model, questions = likelier.load(args.model), workload.questions
        warm = list(model.decide_many([workload.state() for _ in range(8)], questions))
        print(f"{warm[0].input_tokens} tokens a request")
        asyncio.run(closed_loop(port, workload, 8, 0.5))

        alone = [timed(model.decide, s, questions) for s in states_for(workload, args.duration)]
        row("decide", len(alone) / sum(alone), alone)
        started = time.perf_counter()
        done = sum(1 for _ in model.decide_many(states_for(workload, args.duration), questions))
        batched = done / (time.perf_counter() - started)
        print(f"{'decide_many':<28}{batched:8.2f} a second")
        for clients in args.clients or (1, 8, 64):
            rate, latencies = asyncio.run(closed_loop(port, workload, clients, args.duration))
            row(f"HTTP, {clients} at once", rate, latencies, f"{rate / batched:.0%} of decide_many")


def overhead(args, workload):
    """The two take turns in short runs, so that a drift in the machine's speed reaches both."""
    with ours(args.model) as (process, port):
        model, watched = likelier.load(args.model), psutil.Process(process.pid)
        direct, served, direct_cpu = [], [], 0.0
        model.decide(workload.state(), workload.questions)
        asyncio.run(closed_loop(port, workload, 1, 0.5))
        served_cpu = -sum(watched.cpu_times()[:2])
        for _ in range(10):
            states, started = states_for(workload, args.duration / 20), time.process_time()
            direct += [timed(model.decide, state, workload.questions) for state in states]
            direct_cpu += time.process_time() - started
            served += asyncio.run(closed_loop(port, workload, 1, args.duration / 20))[1]
        served_cpu += sum(watched.cpu_times()[:2])
    row("decide", len(direct) / sum(direct), direct)
    row("HTTP", len(served) / sum(served), served)
    added = milliseconds(served, 50) - milliseconds(direct, 50)
    cpu = 1000 * (served_cpu / len(served) - direct_cpu / len(direct))
    print(f"HTTP adds {added:.2f} ms at p50, and {cpu:.2f} ms of the server's CPU time")


def overload(args, workload):
    # The cache is small so that it fills at once. Any later growth is then a leak.
    with ours(args.model, "--cache-mb=16") as (process, port):
        capacity, _ = asyncio.run(closed_loop(port, workload, 8, min(5, args.duration)))
        print(f"capacity {capacity:.2f} a second", flush=True)
        watched = psutil.Process(process.pid)
        calls, health, memory = asyncio.run(flood(port, workload, 5 * capacity, args, watched))
    answered = [seconds for status, seconds in calls if status == 200]
    print(f"offered {len(calls) / args.duration:.2f} a second:", Counter(s for s, _ in calls))
    row("answered", len(answered) / args.duration, answered, "the queue's last included")
    p50, p99, worst = (milliseconds(health, percentile) for percentile in (50, 99, 100))
    print(f"health: p50 {p50:.1f} ms, p99 {p99:.1f} ms, worst {worst:.1f} ms, n {len(health)}")
    quarters = [memory[len(memory) * i // 4 : len(memory) * (i + 1) // 4] for i in range(4)]
    print("peak resident MB in each quarter:", *(max(quarter) >> 20 for quarter in quarters))


async def flood(port, workload, rate, args, watched):
    """Requests arrive at `rate`, whether or not earlier ones have been answered."""
    health, memory, calls, started = [], [], [], time.perf_counter()

    async def watch():
        async with Client(port) as client:
            while time.perf_counter() - started < args.duration:
                status, seconds = await client.call("/health")
                assert status == 200
                health.append(seconds)
                memory.append(watched.memory_info().rss)
                await asyncio.sleep(0.1)

    async with Client(port) as client, asyncio.TaskGroup() as tasks:
        tasks.create_task(watch())
        while (elapsed := time.perf_counter() - started) < args.duration:
            await asyncio.sleep(max(0, len(calls) / rate - elapsed))
            calls.append(tasks.create_task(client.call(ROUTE, workload.body())))
    return [call.result() for call in calls], health, memory


def peer(args, workload):
    model = args.model or PEER_MODEL
    servers = {
        "likelier": ours(model, PATIENT, "--device=cpu", "--precision=fp32"),
        "transformers": server("transformers", model, "--device=cpu", "--dtype=float32"),
    }
    for name, started in servers.items():
        with started as (_, port):
            asyncio.run(closed_loop(port, workload, 1, 1))
            for clients in args.clients or (1, 8, 64):
                measured = asyncio.run(closed_loop(port, workload, clients, args.duration))
                row(f"{name}, {clients} at once", *measured)


def coherence(args, _):
    with ours(args.model, PATIENT) as (_, port):
        command = [Path(sys.executable).with_name("jevbench"), "eval", "--no-cache"]
        command += [f"--url=http://127.0.0.1:{port}{ROUTE}", "--model=jev-latest"]
        command += [f"--suite={args.suite}", f"--out={args.out}", "--concurrency=4"]
        args.out.parent.mkdir(parents=True, exist_ok=True)
        subprocess.run(command, env=os.environ | {"NO_PROXY": "127.0.0.1"}, check=True)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parts = parser.add_subparsers(required=True)
    for run, seconds in ((load, 8), (overhead, 10), (overload, 120), (peer, 5), (coherence, None)):
        part = parts.add_parser(run.__name__)
        part.set_defaults(run=run, data=None)
        part.add_argument("--model", default="tiny" if run is overhead else None)
        if run is coherence:
            part.add_argument("--suite", default="jevbench-mini", help="`examples` is the quickest")
            part.add_argument("--out", type=Path, default=Path("runs/coherence.json"))
            continue
        part.add_argument("data", type=Path, help="the folder that holds requests/")
        part.add_argument("--duration", type=float, default=seconds, help="seconds a measurement")
        part.add_argument(
            "--request",
            choices=["short", "ticket", "router", "audit"],
            default="short",
            help="short is the first sentence and question of ticket",
        )
        if run in (load, peer):
            part.add_argument("--clients", type=int, nargs="+")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if args.model == "tiny":
            sys.path.append(str(Path(__file__).parents[1] / "tests"))
            import tiny

            args.model = str(tiny.save("deberta", Path(folder)))
        args.run(args, args.data and Workload(args.data, args.request))


if __name__ == "__main__":
    main()

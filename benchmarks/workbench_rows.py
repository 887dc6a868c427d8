"""How long the workbench keeps a person waiting, on a table of 50,000 rows and on one of 500.

    python benchmarks/workbench_rows.py DATA

DATA holds text/banking77. A model fitted on a few hundred rows answers the tables, and every
figure is taken in Chromium, from the key or click to the changed page.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
from playwright.sync_api import Page, sync_playwright

import likelier
from likelier.data.reading import read_examples

SIZES = (500, 50_000)
BROWSER_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]

# Playwright's own waits poll too seldom to time these, so the page times itself.
TIMED = """([action, selector]) => new Promise((done) => {
  const old = document.querySelector(selector), started = performance.now();
  const observer = new MutationObserver(() => {
    const found = document.querySelector(selector);
    if (!found || found === old) return;
    observer.disconnect();
    requestAnimationFrame(() => done((performance.now() - started) / 1000));
  });
  observer.observe(document.body, { childList: true, subtree: true });
  const [kind, target, value] = action, node = kind !== "go" && document.querySelector(target);
  if (kind === "go") location.hash = target;
  else if (kind === "click") node.click();
  else if (kind === "key") node.dispatchEvent(new KeyboardEvent("keydown", { key: value }));
  else Object.assign(node, { value }).dispatchEvent(new Event(kind));
})"""


@contextmanager
def serving(folder: Path) -> Iterator[str]:
    command = [sys.executable, "-m", "likelier", "serve", "--port=0", "--model=model"]
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, cwd=folder, stderr=log) as server,
    ):
        try:
            while "Serving" not in (text := (folder / "log").read_text()):
                if server.poll() is not None:
                    sys.exit(text)
                time.sleep(0.1)
            yield text.partition(" at ")[2].split()[0]
        finally:
            server.terminate()


def measure(page: Page, url: str, table: Path) -> dict[str, float]:
    def timed(selector: str, *action: str) -> float:
        return page.evaluate(TIMED, [action, selector])

    def clocked(action: Callable[[], object], selector: str) -> float:
        started = time.perf_counter()
        action()
        page.wait_for_function("(s) => document.querySelector(s)", arg=selector)
        return time.perf_counter() - started

    def label() -> float:
        return statistics.median(timed(".specimen", "key", ".review", "1") for _ in range(30))

    page.goto(f"{url}/#/label")
    page.wait_for_selector(".dropzone")
    found = {"Upload": clocked(lambda: page.set_input_files("input", table), ".question")}
    project = "#" + page.url.partition("#")[2]
    found["Start, to the first row to review"] = timed(".specimen", "click", "form .primary")
    found["Label a row, while answering"] = label()
    page.wait_for_selector(".task", state="hidden")
    found["Label a row, all answered"] = label()
    found["Open the rows"] = timed(".rows table", "go", f"{project}/rows")
    found["Next page"] = timed(".rows table", "click", "[data-key=forward]")
    found["Least certain first"] = timed(".rows table", "change", "select", "Least certain first")
    found["Search, with its 0.2 s pause"] = timed(".rows table", "input", "[type=search]", "card")
    page.get_by_role("button", name="Download table").click()
    started = time.perf_counter()
    with page.expect_download():
        page.get_by_role("button", name="CSV").click()
    found["Download as CSV"] = time.perf_counter() - started
    found["Open Quality"] = timed(".chart", "go", "#/quality")
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    examples = read_examples(parser.parse_args().data / "text/banking77/train.jsonl.gz")
    texts = [str(example.state) for example in examples]
    with TemporaryDirectory() as scratch, sync_playwright() as playwright:
        folder, rules = Path(scratch), ("card", "transfer", "top up", "exchange")
        topics = [next((rule for rule in rules if rule in text), "other") for text in texts]
        few = pl.DataFrame({"text": texts, "topic": topics}).sample(300, seed=0)
        likelier.fit(few, text="text", label="topic", head="fitted").save(folder / "model")
        browser = shutil.which(os.environ.get("LIKELIER_BROWSER", "chromium"))
        page = playwright.chromium.launch(executable_path=browser, args=BROWSER_FLAGS).new_page()
        page.set_default_timeout(300_000)
        columns = []
        with serving(folder) as url:
            for size in SIZES:
                rows = [f"{text} (ref {n})" for n, text in enumerate(islice(cycle(texts), size))]
                pl.DataFrame({"text": rows}).write_csv(table := folder / f"{size}.csv")
                columns.append(measure(page, url, table))
    print("| Step |", " | ".join(f"{size:,} rows" for size in SIZES), "| Ratio |")
    print("|---|---|---|---|")
    for step in columns[0]:
        small, large = (1000 * column[step] for column in columns)
        print(f"| {step} | {small:,.0f} ms | {large:,.0f} ms | {large / small:.1f} |")


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""How soon the page of `deltaic ui` draws a large project with a long event log; see README.md."""

from __future__ import annotations

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright

from bench import Failure
from options import at_least, parser_of
from projects import CHAIN, CHAIN_TABLES, Project

DATASETS = 500
EVENTS = 1_000_000
TARGET_SECONDS = 1
# Chromium spends over a second of CPU on a new window, even one that stays blank.
SETTLING_MILLIS = 2000
# A frame has been painted when a task runs that its animation callback has queued.
PAINTED = """([selector, least]) => new Promise((resolve, reject) => {
    setTimeout(() => reject(new Error(`${selector} was not drawn in a minute`)), 60000);
    const look = () => document.querySelectorAll(selector).length >= least
        ? setTimeout(resolve) : requestAnimationFrame(look);
    requestAnimationFrame(look);
})"""
# Each with what it has drawn once it is there.
LATER_VIEWS = {
    "#/quality": ".chart .dot",
    "#/updates": ".meter",
    "#/events": ".events details",
    "#/events?text=nowhere": ".empty",
    "#/datasets/main.default.joined_0/schema": ".origin",
}


def count_events(project: Project) -> int:
    return int(
        json.loads(project.call("sql", "--format", "jsonl", "SELECT count(*) AS n FROM event_log()").output)["n"]
    )


def fill(project: Project, chains: int, events: int) -> int:
    """Real updates, each with new rows for one chain, write the log and keep it up."""
    project.build(CHAIN, chains)
    while (logged := count_events(project)) < events:
        for _ in range(max(1, (events - logged) * project.landed // logged)):
            project.land(range(project.landed % chains, project.landed % chains + 1))
            project.update(expected_flows=CHAIN_TABLES)
    return logged


def draw(page: Page, address: str, selector: str, least: int = 1) -> None:
    page.goto(address, wait_until="commit")
    page.evaluate(PAINTED, [selector, least])


def visit(browser: Browser, project: Project, datasets: int) -> dict[str, float]:
    """The first view is timed from the start of a new server, in a tab that has seen nothing."""
    command, seconds = [project.binary, "ui", "--port", "0"], {}
    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
        page = context.new_page()
        page.wait_for_timeout(SETTLING_MILLIS)
        began = time.perf_counter()
        with subprocess.Popen(
            command, cwd=project.folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        ) as server:
            try:
                assert server.stdout
                draw(page, address := server.stdout.readline().strip(), ".node.is-good", datasets)
                seconds["first view"] = time.perf_counter() - began
                for view, selector in LATER_VIEWS.items():
                    began = time.perf_counter()
                    draw(page, address + view, selector)
                    seconds[view] = time.perf_counter() - began
            finally:
                server.terminate()
    return seconds


def main() -> int:
    parser = parser_of(__doc__, runs=5)
    parser.add_argument("--datasets", type=at_least(CHAIN_TABLES), default=DATASETS)
    args = parser.parse_args()
    if not (chromium := shutil.which("chromium")):
        parser.error("there is no `chromium` on the PATH")
    with tempfile.TemporaryDirectory(prefix="run-", dir=args.cache) as folder:
        project = Project(args.bin, Path(folder), args.runs, args.scale)
        chains = args.datasets // CHAIN_TABLES
        try:
            events = fill(project, chains, project.scaled(EVENTS))
        except Failure as failure:
            print(f"FAIL {failure}")
            return 1
        print(f"{chains * CHAIN_TABLES} datasets, {events:,} events, {project.landed} updates", flush=True)
        with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
            visits = [visit(browser, project, chains * CHAIN_TABLES) for _ in range(args.runs)]
    medians = {view: statistics.median(seconds[view] for seconds in visits) for view in visits[0]}
    is_missed = medians["first view"] >= TARGET_SECONDS and args.scale >= 1 and args.datasets >= DATASETS
    for view, seconds in medians.items():
        target = f" (target {TARGET_SECONDS} s){'  MISS' if is_missed else ''}" if view == "first view" else ""
        print(f"  {view:42}{seconds * 1000:6.0f} ms{target}")
    return int(is_missed)


if __name__ == "__main__":
    sys.exit(main())

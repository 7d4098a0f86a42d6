"""The page, in Chromium."""

import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.service.processes import MARKUP, wait_until
from twscrape.quality.history import MAX_RUNS

pytestmark = pytest.mark.once
expect.set_options(timeout=60_000)

ROUNDS = int(os.environ.get("SERVICE_ROUNDS", 40))
DATABASE = {
    "ITEM_PIPELINES": {"twscrape.pipelines.DatabasePipeline": 1},
    "DATABASE_URL": "sqlite:///items.db",
    "DATABASE_TRACK_CHANGES": True,
    "ITEM_KEY": "sku",
}


def open_page(browser, url):
    """``complaints`` gathers the page's errors, and its requests to any other place."""
    page = browser.new_page(viewport={"width": 1280, "height": 900})
    page.complaints = []
    page.on("pageerror", lambda error: page.complaints.append(error))
    page.on("console", lambda line: "Content Security" in line.text and page.complaints.append(line.text))
    page.on("request", lambda request: request.url.startswith(url) or page.complaints.append(request.url))
    page.goto(url)
    return page


def card(page, name):
    return page.locator(f"article[data-spider={name}]")


def test_a_reader_finds_out_what_broke_and_retries_it(project, shop, browser):
    schedule = {"endless": {}, "shop": {}, "tracked": {"spider": "shop", "settings": DATABASE}}
    project.twistd("--web=0", SERVICE_SCHEDULE=schedule, EXPECT_MAX_FALL=0.1)
    project.run("tracked")
    shop.faults = {"a4": json.dumps({"sku": "a4", "price": 4}), "a5": json.dumps({"sku": MARKUP, "price": 5})}
    project.run("tracked")
    shop.faults, shop.fields = {}, {MARKUP: 1}
    project.run("shop")
    shop.fields = {MARKUP: 1, "price": None}
    shop.faults = {"a1": (503, {}, ""), "a2": json.dumps({"error": MARKUP})}
    project.run("shop")
    page = open_page(browser, project.url)

    expect(card(page, "shop")).to_contain_text("Last run missed")
    expect(page).to_have_title("(1 failing) scrapybot")
    expect(page.locator("#run")).to_contain_text("Missed: price: filled in 0% of items, usually 100%")
    expect(page.locator("#failed li", has_text="/product?a1")).to_contain_text("status 503")
    expect(page.locator("#failed li", has_text="/product?a2")).to_contain_text(MARKUP)
    expect(page.locator(".fill", has_text=MARKUP)).to_contain_text("100%")
    expect(page.locator(".fill", has_text="price").locator(".fallen")).to_have_count(1)
    first, second = (bar.bounding_box()["height"] for bar in page.locator(".items i").all())
    assert second / first == pytest.approx(0.8, abs=0.02)
    page.locator(".items button").first.click()
    expect(page.locator("#run")).to_contain_text("Run 3good")
    page.reload()
    expect(page.locator("#run")).to_contain_text("11 answered")

    shop.faults, shop.fields, asked = {}, {MARKUP: 1}, len(shop.paths)
    page.get_by_role("button", name="Retry 2 pages").click()
    page.get_by_label("Token", exact=True).fill("a-guess")
    page.keyboard.press("Enter")
    expect(page.locator("dialog")).to_contain_text("That is not the token")
    assert len(shop.paths) == asked
    page.get_by_label("Token", exact=True).fill(project.token)
    page.keyboard.press("Enter")
    expect(page.locator("#runs tbody tr")).to_have_count(3)
    expect(card(page, "shop").get_by_role("button", name="Retry")).to_have_count(0)
    assert sorted(shop.paths[asked:]) == ["/product?a1", "/product?a2"]

    card(page, "tracked").get_by_role("button", name="tracked").click()
    expect(page.locator("#changes li")).to_have_count(3)
    changes = sorted(page.locator("#changes li").all_text_contents())
    assert changes == ["changed a4price 5 → 4", f"new {MARKUP}", "vanished a5"]

    card(page, "endless").get_by_role("button", name="endless").click()
    card(page, "endless").get_by_role("button", name="Run now").click()
    expect(page.locator("#live")).to_contain_text("Held back by the 0.05 s delay for 127.0.0.1")
    for button, state in [("Pause", "paused"), ("Resume", "running"), ("Stop", "idle")]:
        card(page, "endless").get_by_role("button", name=button).click()
        expect(card(page, "endless").locator(".pill")).to_have_text(state)

    page.set_viewport_size({"width": 360, "height": 700})
    card(page, "shop").get_by_role("button", name="shop").click()
    page.locator("#runs tbody tr", has_text="missed").click()
    expect(page.locator("#run")).to_contain_text("Missed: price")
    assert page.evaluate("[document.documentElement.scrollWidth, window.ran, document.images.length]") == [360, None, 1]
    project.stop()
    expect(page.locator("#notices")).to_contain_text("No answer")
    assert page.complaints == []


def test_another_sites_page_can_neither_read_nor_call(project, shop, browser):
    project.twistd("--web=0", SERVICE_SCHEDULE={"shop": {}})
    attempts = """async ([url, token]) => {
        const tried = (path, options) => fetch(url + path, options).then(each => each.status, () => "refused");
        return [
            await tried("status.json"),
            await tried("status.json", {mode: "no-cors"}),
            await tried("spiders/shop/run", {method: "POST", mode: "no-cors"}),
            await tried("spiders/shop/run", {method: "POST", headers: {Authorization: `Bearer ${token}`}}),
        ];
    }"""
    page = browser.new_page()
    page.goto(shop.url("/a"))
    assert page.evaluate(attempts, [project.url, project.token]) == ["refused"] * 4

    # To the browser, a name that has been pointed at this machine is the page's own site.
    page.goto(rebound := project.url.replace("127.0.0.1", "other.test"))
    assert page.evaluate(attempts, [rebound, "unknown"]) == [401] * 4
    expect(page.locator("dialog")).to_be_visible()
    assert (page.locator("article").count(), project.status("shop")["runs_ended"], shop.count("/product")) == (0, 0, 0)
    page.goto(f"{rebound}#token={project.token}")
    expect(card(page, "shop")).to_be_visible()
    assert project.token not in page.url


def test_rounds_with_the_page_open_leave_nothing_behind(project, shop, browser):
    """SERVICE_ROUNDS=1000 gives the long form, which prints its figures."""
    shop.faults = {"a1": (500, {}, "")}
    settings = {"RUN_HISTORY": "runs.db", "JOBDIR": "job", **DATABASE}
    project.twistd("--web=0", "--every=0.001", "-O", "items.csv", "shop", **settings)
    page, process = open_page(browser, project.url), Path(f"/proc/{project.pid}")

    def megabytes():
        return int((process / "statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 2**20

    def at_rest_after(rounds):
        project.control("shop", "resume")
        while project.status("shop")["runs_ended"] < rounds:
            project.ask("/metrics")
            page.wait_for_timeout(100)
        project.control("shop", "pause")
        # The pause would hold a running crawl open.
        project.control("shop", "stop")
        wait_until(lambda: not project.status("shop")["live"])
        figures = {
            "rounds": project.status("shop")["runs_ended"],
            "memory": megabytes(),
            "descriptors": len(os.listdir(process / "fd")),
            "threads": len(os.listdir(process / "task")),
            "history": (project.folder / "runs.db").stat().st_size,
            "elements": page.locator("*").count(),
        }
        print(figures)
        return figures

    *_, half, _, whole = (at_rest_after(ROUNDS * quarter // 4) for quarter in range(1, 5))
    wait_until(lambda: megabytes() < half["memory"] + 15)  # The last rounds are swept a moment later.
    assert whole["descriptors"] <= half["descriptors"] + 8 and whole["threads"] <= half["threads"] + 8
    with closing(sqlite3.connect(project.folder / "runs.db")) as history:
        assert ROUNDS // 3 < history.execute("SELECT count(*) FROM runs").fetchone()[0] <= MAX_RUNS + 5
    assert half["rounds"] < MAX_RUNS or whole["history"] < half["history"] * 1.1
    expect(page.locator("#runs tbody tr")).to_have_count(10)
    assert page.complaints == []

"""The site of ``tree_spider``, and the command that crawls it."""

import json
from collections import Counter
from pathlib import Path

from tests.support import run_twscrape

SPIDER = Path(__file__).with_name("tree_spider.py")
MODES = {"plain": [], "job": ["-sJOBDIR=job"], "workers": ["-sJOBDIR=job", "--workers=2"]}


class Tree:
    def __init__(self, site, folder, size=40):
        self.site, self.folder, self.size = site, folder, size
        self.statuses = {}
        site.pages["/"] = self.page

    def page(self, request):
        number = int(request.path.partition("?")[2])
        links = [0, *range(3 * number + 1, min(3 * number + 4, self.size))]
        return self.statuses.get(number, 200), {}, "".join(f'<a href="/?{link}">x</a>' for link in links)

    def command(self, *options):
        return ["runspider", SPIDER, f"-ahome={self.site.url()}", "-LINFO", "--stats-json=stats.json", *options]

    def crawl(self, *options):
        return run_twscrape(*self.command("-Oout.jl", *options), cwd=self.folder)

    def switch(self, fault, *numbers):
        (self.folder / fault).write_text(" ".join(map(str, numbers)))

    def heal(self):
        self.statuses.clear()
        for fault in [*self.folder.glob("*-raises"), *self.folder.glob("*-kills")]:
            fault.unlink()

    def lines(self, name):
        return [json.loads(line) for line in (self.folder / name).read_text().splitlines()]

    @property
    def ledger(self):
        return json.loads((self.folder / "stats.json").read_text())["ledger"]

    @property
    def items(self):
        return Counter(item["id"] for item in self.lines("out.jl"))

    @property
    def all_items(self):
        return Counter(f"{number}{letter}" for number in range(self.size) for letter in "ab")

    @property
    def failed(self):
        return {int(each["url"].partition("?")[2]): each["reason"] for each in self.lines("failed-pages.jsonl")}

import json


def test_random_stacks_of_layers_behave_as_on_scrapy(theirs, ours):
    expected, found = ([json.loads(note) for note in trace("RandomOnions").notes] for trace in (theirs, ours))
    assert len(found) == len(expected) == 400
    for scrapy, twscrape in zip(expected, found, strict=True):
        if scrapy["error"]:
            # Here twscrape goes on to deliver recovered output, which Scrapy loses.
            for part in ("steps", "outputs"):
                del twscrape[part][len(scrapy[part]) :]
        assert twscrape == scrapy
    for path in ("rescued", "caught", "appended"):
        assert sum(path in str(outcome["outputs"]) for outcome in found) > 20

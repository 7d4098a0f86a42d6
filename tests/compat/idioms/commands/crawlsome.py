from scrapy.commands import ScrapyCommand
from scrapy.conf import settings


class Command(ScrapyCommand):
    """It has no short_desc, and takes its options as optparse did."""

    requires_project = True

    def add_options(self, parser):
        ScrapyCommand.add_options(self, parser)
        parser.add_option("-n", "--names", dest="names", action="append", default=[], help="spiders")

    def run(self, args, opts):
        for name in opts.names:
            self.crawler_process.crawl(name, site=settings["SITE"])
        self.crawler_process.start()

from twisted.application.service import ServiceMaker

twscrape = ServiceMaker("twscrape", "twscrape.cli.twistd", "Run spiders, once or on a schedule.", "twscrape")

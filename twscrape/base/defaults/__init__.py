"""The default of every setting, one module an area."""

from twscrape.base.defaults.cli import *
from twscrape.base.defaults.downloader import *
from twscrape.base.defaults.engine import *
from twscrape.base.defaults.feeds import *
from twscrape.base.defaults.frontier import *
from twscrape.base.defaults.middlewares import *
from twscrape.base.defaults.pipelines import *
from twscrape.base.defaults.quality import *
from twscrape.base.defaults.remote import *
from twscrape.base.defaults.service import *
from twscrape.base.defaults.spiders import *
from twscrape.base.defaults.unused import *

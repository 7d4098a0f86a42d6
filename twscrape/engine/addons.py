"""Add-ons, which adjust the settings before anything is built from them, and extensions."""

import logging

from twscrape.base.loading import ComponentManager, build_from_crawler, component_classes
from twscrape.base.protocols import Crawler
from twscrape.base.settings import BaseSettings
from twscrape.exceptions import NotConfigured

logger = logging.getLogger("twscrape.addons")


class ExtensionManager(ComponentManager):
    component_name = "extension"
    setting = "EXTENSIONS"


class AddonManager:
    def __init__(self, crawler: Crawler) -> None:
        self.crawler = crawler
        self.addons: list[object] = []

    @classmethod
    def load_pre_crawler_settings(cls, settings: BaseSettings) -> None:
        for addon in component_classes(settings, "ADDONS"):
            if hasattr(addon, "update_pre_crawler_settings"):
                addon.update_pre_crawler_settings(settings)

    def load_settings(self, settings: BaseSettings) -> None:
        for addon in component_classes(settings, "ADDONS"):
            try:
                self.addons.append(self._applied(build_from_crawler(addon, self.crawler), settings))
            except NotConfigured as reason:
                if reason.args:
                    logger.warning("Disabled %s: %s", addon.__name__, reason.args[0], extra={"crawler": self.crawler})
        logger.info("Enabled addons:\n%(addons)s", {"addons": self.addons}, extra={"crawler": self.crawler})

    @staticmethod
    def _applied(addon: object, settings: BaseSettings) -> object:
        if hasattr(addon, "update_settings"):
            addon.update_settings(settings)
        return addon

import logging

import pytest

from tests.support import make_crawler


@pytest.mark.parametrize(
    ("name", "value", "shown"),
    [
        ("DATABASE_URL", "mysql://me:hu#n/t?er 2@db/shop", "mysql://me:***@db/shop"),
        ("DATABASE_URL", "mysql://me:123/hunter@2@db:3306/shop", "mysql://me:***@db:3306/shop"),
        ("DATABASE_URL", "mysql://me:/hunter@db/shop", "mysql://me:***@db/shop"),
        ("DATABASE_URL", "me:hunter@db/shop", "me:***@db/shop"),
        ("DATABASE_URL", "mysql://db/shop?password=hunter", "mysql://db/shop?password=***"),
        ("DATABASE_URL", "mysql://me@db:3306/shop", "mysql://me@db:3306/shop"),
        ("DATABASE_URL", "sqlite:///shop.db", "sqlite:///shop.db"),
        ("MYSQL_OPTIONS", "password=hunter", "password=***"),
        ("MYSQL_PASSWORD", "hunter", "***"),
        ("USER_AGENT", "bot (mailto:me@shop)", "bot (mailto:me@shop)"),
    ],
)
def test_overridden_settings_show_no_password(caplog, name, value, shown):
    caplog.set_level(logging.INFO)
    make_crawler(settings={name: value})
    assert f"{name!r}: {shown!r}" in caplog.text

"""Contracts: checks of a callback on a live page, written as ``@name arguments`` lines in its docstring."""

from twscrape.spiders.contracts.contract import Contract
from twscrape.spiders.contracts.manager import ContractsManager

__all__ = ["Contract", "ContractsManager"]

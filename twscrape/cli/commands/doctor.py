import gc
import os
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Container, Iterable
from pathlib import Path

from twscrape.base.project import closest_scrapy_cfg, inside_project
from twscrape.cli.command import ScrapyCommand
from twscrape.cli.doctor.findings import Finding, Severity
from twscrape.cli.doctor.source import SourceFile, python_files
from twscrape.cli.parser import positionals
from twscrape.exceptions import UsageError


class Command(ScrapyCommand):
    requires_crawler_process = False
    _syntax = "[file or folder ...]"
    _short_desc = "List what a Scrapy project uses that is missing or different here"

    def long_desc(self) -> str:
        return f"{self.short_desc()}. It imports the project, but only reads the files that you name. It never crawls."

    def add_options(self, parser: ArgumentParser) -> None:
        """The global options are about crawls."""

    def process_options(self, args: list[str], opts: Namespace) -> None:
        positionals(args, *args)

    def run(self, args: list[str], opts: Namespace) -> None:
        gc.disable()  # Nearly all that is made here is kept, and searching it costs a big project seconds.
        findings = _examine_files(args) if args else _examine_project()
        gc.enable()
        for place, level, message in sorted(findings):
            print(f"{_shown(place.file)}:{place.line}: {level.value}: {message}")
        counts = Counter(finding.level for finding in findings)
        tally = ", ".join(f"{counts[level]} {level.value}{'s' * (counts[level] != 1)}" for level in Severity)
        print(f"{tally}: this {'cannot' if counts[Severity.ERROR] else 'can'} run on twscrape.")
        self.exitcode = 1 if counts[Severity.ERROR] else 0


def _shown(file: Path) -> str:
    return str(file) if "site-packages" in file.parts else os.path.relpath(file)


def _examine_files(paths: list[str]) -> list[Finding]:
    if missing := [path for path in paths if not os.path.exists(path)]:
        raise UsageError(f"File not found: {missing[0]}", print_help=False)
    if len(paths) == 1 and Path(paths[0], "scrapy.cfg").exists():
        os.chdir(paths[0])
        return _examine_project()
    sources = _read(map(Path, paths))
    if not sources:
        raise UsageError(f"No Python files in {paths[0]}", print_help=False)
    return [finding for source in sources.values() for finding in source.findings]


def _examine_project() -> list[Finding]:
    from twscrape.cli.doctor.project import Project

    if not inside_project():
        raise UsageError("There is no scrapy.cfg in this folder or above it. Name the files to inspect.")
    sources = _read([Path(closest_scrapy_cfg()).parent])
    project = Project(sources)
    in_use = project.files_in_use()
    read = [_weighed(finding, in_use) for source in sources.values() for finding in source.findings]
    # Importing a file trips over what reading it has already explained.
    explained = {finding.place for source in sources.values() for finding in source.findings if _is_error(finding)}
    plugins = (source for file, source in project.named.files.items() if file not in sources)
    read += [
        _of_plugin(finding) for source in plugins for finding in source.findings if finding.level is not Severity.NOTE
    ]
    return read + [finding for finding in project.findings if finding.place not in explained]


def _read(paths: Iterable[Path]) -> dict[Path, SourceFile]:
    files = (file.resolve() for path in paths for file in python_files(path))
    return {file: SourceFile(file) for file in files}


def _is_error(finding: Finding) -> bool:
    return finding.level is Severity.ERROR


def _of_plugin(finding: Finding) -> Finding:
    """No error, since a plugin holds much that a project never runs."""
    return Finding(finding.place, Severity.WARNING, f"{finding.message} (in a module that the settings name)")


def _weighed(finding: Finding, in_use: Container[Path | None]) -> Finding:
    if _is_error(finding) and finding.place.file not in in_use:
        return Finding(finding.place, Severity.WARNING, f"{finding.message} (this file was not imported)")
    return finding

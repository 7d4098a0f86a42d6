"""From the words on the command line to a command that has run."""

import os
import sys
from argparse import Namespace
from collections.abc import Container
from typing import NoReturn

import twscrape
from twscrape.base.project import get_project_settings, inside_project
from twscrape.base.settings import Settings
from twscrape.cli.command import ScrapyCommand
from twscrape.cli.discovery import CommandLoader, find_commands
from twscrape.cli.mistakes import complain, did_you_mean, report_error, save
from twscrape.cli.parser import ScrapyArgumentParser, ScrapyHelpFormatter, UnknownOption
from twscrape.cli.running import PULSE_VARIABLE
from twscrape.cli.summary import outdate_stats_file
from twscrape.exceptions import UsageError

_INTERRUPTED = 130
_ONLY_IN_SCRAPY = ("bench", "edit")


def main() -> NoReturn:
    """The ``twscrape`` executable."""
    execute()


def execute(argv: list[str] | None = None, settings: Settings | None = None) -> NoReturn:
    """Run a command line, such as ``["twscrape", "crawl", "books"]``, and exit with its status."""
    from twscrape import compat
    from twscrape.compat import conf

    words = (sys.argv if argv is None else argv)[1:]
    if PULSE_VARIABLE in os.environ:  # Before the project loads, which may take long.
        from twscrape.cli.workers.pulse import own_pulse

        own_pulse()
    try:
        outdate_stats_file(words)
        compat.install()
        conf.settings = _settings_for(words) if settings is None else settings
        status = _dispatch(words, conf.settings)
    except UsageError as error:
        complain(str(error))
        status = 2
    except KeyboardInterrupt:
        status = _INTERRUPTED
    except BrokenPipeError:  # As in "twscrape fetch URL | head": the reader has what it wanted.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        status = 1
    except Exception as error:
        report_error(error, whole_traceback="--traceback" in words)
        status = 1
    sys.exit(status)


def _settings_for(words: list[str]) -> Settings:
    # One reports on settings that do not load; the other must not pass this folder's project on to its command.
    return Settings() if words[:1] in (["doctor"], ["exec"]) else get_project_settings()


def _dispatch(words: list[str], settings: Settings) -> int:
    commands = find_commands(settings)
    if words[:1] == ["help"] and "help" not in commands:
        words = [*words[1:], "-h"]
    name = _command_name(words, commands)
    if name is None and "--version" in words:
        name, words = "version", ["version"]
    if name is None:
        _print_overview(commands, settings)
        return 0
    words = list(words)
    words.remove(name)
    return _run(_choose(name, commands), name, words, settings)


def _command_name(words: list[str], commands: Container[str]) -> str | None:
    plain = [word for word in words if not word.startswith("-")]
    if plain and plain[0] != words[0]:  # After an option, as in "-L INFO crawl", the first may be a value.
        plain = [word for word in plain if word in commands] or plain
    return next(iter(plain), None)


def _choose(name: str, commands: dict[str, CommandLoader]) -> ScrapyCommand:
    if name not in commands and name in _ONLY_IN_SCRAPY:
        raise UsageError(f"twscrape does not support Scrapy's {name} command")
    if name not in commands:
        advice = did_you_mean(name, commands) or ' "twscrape" lists the commands.'
        raise UsageError(f"Unknown command: {name}.{advice}")
    command = commands[name]()()
    if command.requires_project and not inside_project():
        raise UsageError(
            f"{name} needs a project, and there is no scrapy.cfg in this folder or above it. "
            'Make one with "twscrape startproject", or run one file with "twscrape runspider".'
        )
    return command


def _print_overview(commands: dict[str, CommandLoader], settings: Settings) -> None:
    in_project = inside_project()
    project = f"active project: {settings['BOT_NAME']}" if in_project else "no active project"
    print(f"twscrape {twscrape.__version__} - {project}\n")
    print("usage: twscrape <command> [options] [args]\n")
    for name, load in sorted(commands.items()):
        command = load()()
        note = " (in a project)" if command.requires_project and not in_project else ""
        print(f"  {name:<13} {command.short_desc()}{note}".rstrip())
    print('\n"twscrape <command> -h" describes a command.')


def _run(command: ScrapyCommand, name: str, words: list[str], settings: Settings) -> int:
    settings.setdict(command.default_settings, priority="command")
    command.settings = settings
    parser = ScrapyArgumentParser(
        prog=f"twscrape {name}",
        usage=f"twscrape {name} {command.syntax()}",
        description=command.long_desc(),
        formatter_class=ScrapyHelpFormatter,
        conflict_handler="resolve",
    )
    command.add_options(parser)
    try:
        opts, args = parser.parse_known_args(words)
        opts.command_line = [name, *words]
        command.process_options(args, opts)
        _run_prepared(command, args, opts)
    except UsageError as error:
        _report_usage(parser, error)
        return 2
    return command.exitcode or getattr(command.crawler_process, "worst_status", 0)


def _run_prepared(command: ScrapyCommand, args: list[str], opts: Namespace) -> None:
    if command.requires_crawler_process:
        from twscrape.cli.process import process_for

        command.crawler_process = process_for(command.settings)
    if getattr(opts, "profile", None):
        _run_profiled(command, args, opts)
    else:
        command.run(args, opts)


def _run_profiled(command: ScrapyCommand, args: list[str], opts: Namespace) -> None:
    import cProfile

    save("--profile", opts.profile, "")  # A bad path fails before the work, not after it.
    profile = cProfile.Profile()
    try:
        profile.runcall(command.run, args, opts)
    finally:
        profile.dump_stats(opts.profile)


def _report_usage(parser: ScrapyArgumentParser, error: UsageError) -> None:
    if str(error):
        advice = did_you_mean(error.option, parser.option_names()) if isinstance(error, UnknownOption) else ""
        parser.print_usage(sys.stderr)
        complain(f"{error}{advice}")
    elif error.print_help:
        parser.print_help()

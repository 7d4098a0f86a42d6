import keyword
import shlex
import shutil
from argparse import Namespace
from importlib.util import find_spec
from pathlib import Path

from twscrape.cli.command import ScrapyCommand
from twscrape.cli.mistakes import CommandError
from twscrape.cli.parser import positionals
from twscrape.cli.templating import render_templatefile, string_camelcase, templates_folder
from twscrape.http.trees import has_html5


class Command(ScrapyCommand):
    requires_crawler_process = False
    _syntax = "<project_name> [project_dir]"
    _short_desc = "Create a project"

    @property
    def templates_dir(self) -> str:
        return str(templates_folder(self.settings, "project"))

    def run(self, args: list[str], opts: Namespace) -> None:
        positionals(args, "project's name", "folder", optional=1)
        name, root = args[0], Path(args[-1])
        _check_name(name)
        plan = self._plan(name, root)
        for source, target in plan.items():
            _write(source, target, name)
        print(f"Created the project {name} in {root.resolve()}\n")
        print(f"Next:\n    cd {shlex.quote(str(root))}\n    twscrape genspider example example.com")
        print("    twscrape crawl example")

    def _plan(self, name: str, root: Path) -> dict[Path, Path]:
        """Where each template goes, checked before anything is written."""
        templates = Path(self.templates_dir)
        if not templates.is_dir():
            raise CommandError(f"TEMPLATES_DIR has no project template: {templates}")
        plan = {}
        for source in sorted(templates.rglob("*")):
            first, *rest = source.relative_to(templates).parts
            if source.is_file() and "__pycache__" not in (first, *rest):
                # Packaging tools leave out a file whose name begins with a dot.
                plan[source] = root.joinpath({"module": name, "gitignore": ".gitignore"}.get(first, first), *rest)
        if (root / ".gitignore").exists():
            plan.pop(templates / "gitignore", None)
        for target in [root / "scrapy.cfg", *plan.values()]:
            rendered = target.with_name(target.name.removesuffix(".tmpl"))
            if rendered.exists():
                raise CommandError(f"{rendered.name} already exists in {rendered.parent}")
        return plan


def _check_name(name: str) -> None:
    if not name.isidentifier() or keyword.iskeyword(name):
        raise CommandError(
            f"A project is a Python package, so it cannot be called {name!r}. "
            "Use letters, digits and underscores, begin with a letter, and avoid keywords."
        )
    spec = find_spec(name)
    if spec is not None and spec.origin is not None:  # a bare folder has no origin
        raise CommandError(f"Module {name!r} already exists. Choose another name.")


def _write(source: Path, target: Path, name: str) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)
    if target.suffix == ".tmpl" or target.name == "scrapy.cfg":
        parser = "html5" if has_html5() else "lxml"
        render_templatefile(target, project_name=name, ProjectName=string_camelcase(name), html_parser=parser)

import os
import re
import shlex
import shutil
import subprocess
from argparse import ArgumentParser, Namespace
from importlib import import_module
from pathlib import Path
from urllib.parse import urlsplit

from twscrape.cli.command import ScrapyCommand
from twscrape.cli.mistakes import CommandError
from twscrape.cli.parser import positionals
from twscrape.cli.templating import render_templatefile, string_camelcase, templates_folder
from twscrape.exceptions import UsageError
from twscrape.spiders import get_spider_loader


def sanitize_module_name(module_name: str) -> str:
    module = re.sub(r"\W", "_", module_name)
    return module if module[:1].isalpha() else f"a{module}"


def verify_url_scheme(url: str) -> str:
    return url if "://" in url else f"https://{url}"


def extract_domain(url: str) -> str:
    """The host alone, because a port in ``allowed_domains`` would match nothing."""
    return urlsplit(verify_url_scheme(url)).hostname or ""


def _has_host(url: str) -> bool:
    try:
        return bool(extract_domain(url)) or url.startswith("file:")
    except ValueError:
        return False


class Command(ScrapyCommand):
    requires_crawler_process = False
    _syntax = "[options] <name> <domain or URL>"
    _short_desc = "Create a spider from a template"

    @property
    def templates_dir(self) -> str:
        return str(templates_folder(self.settings, "spiders"))

    def add_options(self, parser: ArgumentParser) -> None:
        super().add_options(parser)
        add = parser.add_argument
        add("-l", "--list", action="store_true", help="list the templates")
        add("-e", "--edit", action="store_true", help="open the new spider in $EDITOR")
        add("-d", "--dump", metavar="TEMPLATE", help="print a template")
        add("-t", "--template", default="basic", help="the template to use (default: basic)")
        add("--force", action="store_true", help="replace a spider of the same name")

    def run(self, args: list[str], opts: Namespace) -> None:
        if opts.list:
            self._list_templates()
        elif opts.dump:
            print(self._find_template(opts.dump).read_text(encoding="utf-8"), end="")
        else:
            name, url = positionals(args, "spider's name", "domain or URL")
            self._generate(name, verify_url_scheme(url), opts)

    def _generate(self, name: str, url: str, opts: Namespace) -> None:
        module = sanitize_module_name(name)
        if re.search(r'["\\\n]', name + url):
            raise UsageError("The name and the URL cannot hold quotes or backslashes")
        if not _has_host(url):
            raise UsageError(f"{url!r} names no host. Give a domain such as example.com, or a whole URL.")
        if module == self.settings["BOT_NAME"]:
            raise CommandError("A spider cannot have the same name as its project")
        template_file = self._find_template(opts.template)
        if not opts.force and self._spider_exists(name):
            raise CommandError(f"Spider {name!r} already exists. --force replaces it.")
        self._genspider(module, name, url, opts.template, template_file)
        if opts.edit:
            editor = shlex.split(os.environ.get("EDITOR") or self.settings["EDITOR"])
            self.exitcode = subprocess.call([*editor, str(self._spider_file(module))])

    def _generate_template_variables(self, module: str, name: str, url: str, template_name: str) -> dict[str, str]:
        project = self.settings["BOT_NAME"]
        return {
            "project_name": project,
            "ProjectName": string_camelcase(project),
            "module": module,
            "name": name,
            "url": url,
            "domain": extract_domain(url),
            "classname": "".join(word.capitalize() for word in module.split("_")) + "Spider",
        }

    def _genspider(self, module: str, name: str, url: str, template_name: str, template_file: Path) -> None:
        target = self._spider_file(module)
        shutil.copyfile(template_file, target)
        variables = self._generate_template_variables(module, name, url, template_name)
        render_templatefile(target, **variables)
        print(f"Created spider {name!r} using template {template_name!r} in {target}")

    def _spider_file(self, module: str) -> Path:
        package = self.settings["NEWSPIDER_MODULE"]
        folder = next(iter(import_module(package).__path__)) if package else "."
        return Path(os.path.relpath(folder), f"{module}.py")

    def _spider_exists(self, name: str) -> bool:
        if self._spider_file(sanitize_module_name(name)).exists():
            return True
        return name in get_spider_loader(self.settings).list()

    def _template_names(self) -> list[str]:
        return sorted(path.stem for path in Path(self.templates_dir).glob("*.tmpl"))

    def _find_template(self, template: str) -> Path:
        path = Path(self.templates_dir, f"{template}.tmpl")
        if not path.is_file():
            choices = ", ".join(self._template_names()) or f"none in {self.templates_dir}"
            raise UsageError(f"Unable to find template: {template} (available: {choices})")
        return path

    def _list_templates(self) -> None:
        print("Available templates:", *self._template_names(), sep="\n  ")

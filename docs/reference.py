"""Write docs/cli.md and docs/api.md from the source: `python docs/reference.py`."""

import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

import rjmcmc
from rjmcmc.cli import main

NOTICE = "<!-- Written from the source by `python docs/reference.py`. Do not edit. -->"
COMPLETION = """\
## Shell completion

Add your shell's line to its start-up file.
Tab then completes commands, options, paths, kinds of figure and families.

| Shell | File | Line |
|---|---|---|
| bash 4.4 or later | `~/.bashrc` | `eval "$(_RJMCMC_COMPLETE=bash_source rjmcmc)"` |
| zsh | `~/.zshrc`, after `compinit` | `eval "$(_RJMCMC_COMPLETE=zsh_source rjmcmc)"` |
| fish | `~/.config/fish/completions/rjmcmc.fish` | `_RJMCMC_COMPLETE=fish_source rjmcmc \\| source` |"""


def commands(command: click.Command = main, path: str = "rjmcmc") -> Iterator[tuple[str, click.Command]]:
    yield path, command
    for name, child in getattr(command, "commands", {}).items():
        yield from commands(child, f"{path} {name}")


def cli_page() -> str:
    every = dict(commands())
    fits = [_options(command) for path, command in every.items() if path.startswith("rjmcmc fit ")]
    shared = [row for row in fits[0] if all(row in rows for rows in fits)]
    parts = ["# Command line", NOTICE]
    for path, command in every.items():
        if command is not main:
            arguments = [p.metavar or p.human_readable_name for p in command.params if _is_argument(p)]
            parts += [f"## {path}", *[f"`{' '.join([path, *arguments])} [OPTIONS]`"] * bool(arguments)]
        for paragraph in inspect.cleandoc(command.help or "").split("\n\n"):
            example = paragraph.partition("Example:\n")[2]
            parts.append(f"```text\n{textwrap.dedent(example)}\n```" if example else paragraph)
        rows = [row for row in _options(command) if not (path.startswith("rjmcmc fit ") and row in shared)]
        if path == "rjmcmc fit":
            parts, rows = [*parts, "Every fit takes these options."], shared
        if rows:
            parts.append("\n".join(["| Option | Meaning | Default |", "|---|---|---|", *rows]))
    return "\n\n".join([*parts, COMPLETION]) + "\n"


def _is_argument(parameter: click.Parameter) -> bool:
    return isinstance(parameter, click.Argument) and parameter.metavar != ""


def _options(command: click.Command) -> list[str]:
    rows = []
    for option in (p for p in command.params if isinstance(p, click.Option)):
        choices = "|".join(getattr(option.type, "choices", ()))
        value = "" if option.is_flag else option.metavar or choices or option.type.name.upper()
        meaning, _, stated = (option.help or "").partition("  [default: ")
        is_shown = not option.is_flag and isinstance(option.default, str | int | float)
        default = "required" if option.required else str(option.default) if is_shown else stated[:-1]
        cells = [f"`{' '.join(filter(None, [', '.join(option.opts), value]))}`", meaning, default]
        rows.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
    return rows


def api_page() -> str:
    public = {name: getattr(rjmcmc, name) for name in rjmcmc.__all__}
    modules = [value for value in public.values() if inspect.ismodule(value)]
    parts = ["# Python reference", NOTICE]
    for module in (rjmcmc, *modules):
        parts += [f"## {module.__name__}", *_prose(module.__doc__)]
        for name in module.__all__:
            value = getattr(module, name)
            value = inspect.unwrap(getattr(getattr(value, "_dispatcher", None), "py_func", value))
            if not callable(value):
                continue
            heading = f"`{name}{_signature(value)}`"
            is_generated = (value.__doc__ or "").startswith(f"{name}(")  # as for a dataclass
            doc = None if is_generated else value.__doc__
            if module.__name__ in ("rjmcmc.densities", "rjmcmc.priors"):
                parts.append(f"- {heading} {' '.join((doc or '').split())}".rstrip())
            else:
                parts += [f"### {name}", heading, *_prose(doc), *_members(value)]
    return re.sub(r"(?m)^(- .*)\n(?=\n- )", r"\1", "\n\n".join(parts)) + "\n"


def _signature(value: Any) -> str:
    if inspect.isclass(value) and issubclass(value, Exception):
        return ""
    found = inspect.signature(value)
    bare = [p.replace(annotation=p.empty) for name, p in found.parameters.items() if name != "self"]
    return str(found.replace(parameters=bare, return_annotation=found.empty))


def _members(value: Any) -> Iterator[str]:
    """List the other ways of making a class."""
    for name, member in vars(value).items() if inspect.isclass(value) else ():
        if isinstance(member, classmethod) and member.__doc__ and not name.startswith("_"):
            yield f"- `{value.__name__}.{name}{_signature(getattr(value, name))}` {member.__doc__}"


def _prose(doc: str | None) -> Iterator[str]:
    """Turn a docstring in NumPy's style into Markdown."""
    for paragraph in filter(None, inspect.cleandoc(doc or "").replace("``", "`").split("\n\n")):
        section = re.match(r"(Parameters|Attributes)\n-+\n", paragraph)
        if not section:
            yield re.sub(r"^(\w+)\n-+\n", r"\1: ", paragraph)
            continue
        entries = re.findall(r"(?m)^(\S.*)\n((?: +.*\n?)+)", paragraph[section.end() :])
        rows = [
            f"| `{names}` | {' '.join(text.replace('|', chr(92) + '|').split())} |" for names, text in entries
        ]
        yield "\n".join([f"| {section[1]} | |", "|---|---|", *rows])


PAGES = {"cli.md": cli_page, "api.md": api_page}

if __name__ == "__main__":
    for file, page in PAGES.items():
        Path(__file__).with_name(file).write_text(page(), encoding="utf-8")

"""Help, the reference pages and shell completion keep up with the commands."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.shell_completion import ShellComplete

from docs.reference import PAGES, commands
from rjmcmc import plots
from rjmcmc.cli import main
from tests.support import EXAMPLES, command

COMMANDS = dict(commands())


@pytest.mark.parametrize("name", PAGES)
def test_the_reference_pages_are_fresh(name):
    written = (EXAMPLES.parent / "docs" / name).read_text(encoding="utf-8")
    assert written == PAGES[name](), "run `python docs/reference.py`"


@pytest.mark.parametrize("path", COMMANDS)
def test_every_help_has_an_example_and_explains_its_options(path):
    example = command(*path.split()[1:], "--help").stdout.partition("Example:")[2]
    assert example.strip().startswith(path)
    assert [p.name for p in COMMANDS[path].params if p.param_type_name == "option" and not p.help] == []


def completions(*words):
    return ShellComplete(main, {}, "rjmcmc", "").get_completions(list(words[:-1]), words[-1])


def test_kinds_and_families_complete_as_choices():
    assert [item.value for item in completions("plot", "run.h5", "--kind", "")] == list(plots.KINDS)
    for words in (["fit", "regression"], ["fit", "polynomial"], ["fit", "subsets"], ["power"]):
        assert [item.value for item in completions(*words, "--family", "po")] == ["poisson"]


@pytest.mark.parametrize("path", COMMANDS)
def test_files_complete_as_paths(path):
    files = {"run", "runs", "data", "train", "design", "output", "models", "figure"}
    for parameter in (p for p in COMMANDS[path].params if p.name in files):
        flag = parameter.opts[:1] if parameter.param_type_name == "option" else []
        assert [item.type for item in completions(*path.split()[1:], *flag, "ca")] == ["file"], parameter.name


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("bash"), reason="needs a recent bash")
def test_the_documented_line_sets_up_bash():
    script = """eval "$(_RJMCMC_COMPLETE=bash_source rjmcmc)"
        COMP_WORDS=(rjmcmc plot run.h5 --kind pa) COMP_CWORD=4
        _rjmcmc_completion rjmcmc; echo "${COMPREPLY[@]}" """
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(["bash", "-c", script], capture_output=True, text=True, env=os.environ | path)
    assert done.stdout == "pareto-k\n", done.stderr

"""Every example in README.md and docs/ runs, page by page, in a folder that holds `examples`.

- `python` blocks share a namespace within a page.
- `sh` blocks hold commands, which must succeed.
- `console` blocks hold commands after `$ `, each followed by its standard output. Digits and spacing may
  differ, since draws vary between machines, and a line `...` stands for any text.

A comment `<!-- not run: reason -->` on the line above a block exempts it.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import EXAMPLES, command

ROOT = EXAMPLES.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"^(<!-- not run: [^\n]+ -->\n)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def examples(page):
    """Return the language and text of each block to run."""
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    runnable = ("python", "sh", "bash", "console")
    return [(language, text) for exempt, language, text in blocks if language in runnable and not exempt]


def output_of(line):
    if line.startswith("rjmcmc ") and not re.search(r"[|<>;&$\n]", line):
        return command(*shlex.split(line, comments=True)[1:]).stdout  # a second quicker than a new process
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    shell = ["bash", "-eo", "pipefail", "-c", line]
    done = subprocess.run(shell, capture_output=True, text=True, env=os.environ | path)
    assert done.returncode == 0, f"{line}\n{done.stderr}"
    return done.stdout


def outline(text):
    return " ".join(re.sub(r"-?\d[\d.,()e-]*", "0", text).split())


def run_commands(text, with_output):
    text = text.replace("\\\n", "")
    if not with_output:
        # Whatever is not a plain list of our commands, such as a here-document, goes to the shell whole.
        lines = text.splitlines()
        for line in lines if all(line.startswith("rjmcmc ") for line in lines) else [text]:
            output_of(line)
        return
    before, *sessions = re.split(r"^\$ ", text, flags=re.MULTILINE)
    assert sessions and not before, "a console block starts with '$ '"
    for session in sessions:
        line, _, shown = session.partition("\n")
        parts = re.split(r"^\.\.\.$", shown, flags=re.MULTILINE)
        printed = output_of(line)
        pattern = ".*".join(re.escape(outline(part)) for part in parts)
        assert re.fullmatch(pattern, outline(printed)), f"{line} now prints:\n{printed}"


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for number, (language, text) in enumerate(examples(page)):
        if language == "python":
            script = tmp_path / f"example_{number}.py"  # a real file, for tracebacks and for Numba
            script.write_text(text, encoding="utf-8")
            exec(compile(text, str(script), "exec"), namespace)
        else:
            run_commands(text, with_output=language == "console")


def test_the_architecture_names_real_files():
    paths = re.findall(r"`(\w+/[\w/.]*)`", (ROOT / "docs/architecture.md").read_text(encoding="utf-8"))
    assert len(paths) > 30
    assert [
        path for path in paths if not (ROOT / "rjmcmc" / path).exists() and not (ROOT / path).exists()
    ] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), flags=re.MULTILINE)
    return {"", *(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings)}


def test_links_lead_to_headings_and_every_page_is_listed():
    linked = {
        (page, (page.parent / (target or page.name)).resolve(), anchor)
        for page in PAGES
        for target, anchor in re.findall(
            r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")
        )
    }
    assert [target for _, target, _ in linked if not target.exists()] == []
    assert [link for link in linked if link[2] and link[2] not in anchors(link[1])] == []
    indexes = ROOT / "README.md", ROOT / "docs/methods.md", ROOT / "docs/performance.md"
    assert {target for page, target, _ in linked if page in indexes} >= set(PAGES[1:])

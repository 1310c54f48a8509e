import os

import pytest

from pppl.errors import PpplError
from pppl.tasks.check.fixing import ProseOptions
from pppl.tasks.check.project import Project, linked_headings


@pytest.fixture
def tree(tmp_path):
    def make(files):
        for name, content in {".git/HEAD": "", **files}.items():
            (path := tmp_path / "repo" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content)
        return tmp_path / "repo"

    return make


def taken(*paths, **reading):
    sources, _ = Project.around(paths).sources(paths, ProseOptions(**reading).is_input)
    return [source.path.name for source in sources]


def test_a_folder_gives_only_its_own_prose(tree):
    others = "run.sh Makefile package.json a.csv a.rst requirements-dev.txt CMakeLists.txt node_modules/x/a.md ~$a.docx"
    prose = ["_posts/a.md", "b.Rmd", "c.txt", "d.mdx"]
    root = tree(dict.fromkeys([*others.split(), ".hidden/a.md", *prose], ""))
    assert taken(root) == ["a.md", "b.Rmd", "c.txt", "d.mdx"]
    assert taken(root, input_format="txt") == taken(root)
    assert taken(root, input_format="csv") == ["a.csv"]


def test_a_folder_with_no_prose_is_not_called_clean(tree):
    with pytest.raises(PpplError, match="no known prose format"):
        taken(tree({"a.jsonl": ""}))


def test_gitignore_holds_at_every_level_but_not_for_what_is_named(tree):
    ignores = {
        ".gitignore": "site/\n*.gen.md\n!\n",
        "docs/.gitignore": "!kept.gen.md\n/b.md",
        ".git/info/exclude": "c.md",
    }
    root = tree(
        ignores | dict.fromkeys("site/s.md docs/a.gen.md docs/kept.gen.md docs/b.md docs/c.md docs/in/b.md".split(), "")
    )
    assert taken(root) == taken(root / "docs") == ["b.md", "kept.gen.md"]
    assert taken(root / "site", root / "docs/c.md") == ["s.md", "c.md"]


def test_links_are_not_followed_and_a_file_is_taken_once(tree, tmp_path):
    root = tree({"a.md": "", "../outside/b.md": ""})
    (root / "linked").symlink_to(tmp_path / "outside")
    (root / "c.md").symlink_to(tmp_path / "outside/b.md")
    (root / "d.md").symlink_to(root / "a.md")
    os.link(root / "a.md", root / "e.md")
    assert taken(root, root / "d.md") == ["a.md"]


def test_links_to_headings_are_sought_in_the_whole_repository(tree):
    root = tree({"docs/a.md": "# One", "README.md": "[a](docs/a.md#one)", "node_modules/b.md": "[b](#two)"})
    assert linked_headings([root / "docs/a.md"]) == {"one"}


@pytest.mark.parametrize(("name", "header"), [("pyproject.toml", "[tool.pppl.check]"), (".pppl.toml", "[check]")])
def test_the_nearest_settings_hold_wherever_the_command_runs(tree, name, header):
    settings = f'{header}\nmin-confidence = 0.8\nwords = ["One"]\nignore = ["names"]\nexclude = ["docs/old/"]'
    root = tree(
        {
            name: settings,
            "names": "# Ours\nTwo\n",
            "docs/pyproject.toml": "[tool.x]",
            "docs/a.md": "",
            "docs/old/b.md": "",
        }
    )
    project = Project.around([root / "docs/a.md"])
    assert (project.min_confidence, project.words) == (0.8, ("One", "Two"))
    assert taken(root / "docs") == taken(root / "docs/a.md", root / "docs/old/b.md") == ["a.md"]


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ("[check", "Cannot use"),
        ("min-confidence = 0.8", "under"),
        ("check = 1", "table"),
        ("[check]\nmin_confidence = 0.8", "no setting 'min_confidence'"),
        ("[check]\nmin-confidence = 80", "from 0 to 1"),
        ("[check]\nwords = 'One'", "list of strings"),
    ],
)
def test_wrong_settings_are_refused_by_name(tree, settings, complaint):
    with pytest.raises(PpplError, match=complaint):
        Project.around([tree({".pppl.toml": settings})])

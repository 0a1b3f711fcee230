"""`python -m pplkit`."""

import subprocess
import sys
from types import SimpleNamespace

import pytest

from pplkit import __main__ as launcher


@pytest.fixture
def source(tmp_path, monkeypatch):
    """A checkout with two chapters, and an empty working directory."""
    source = tmp_path / "checkout" / "chapters"
    for name in ["01.ipynb", "data/02.csv", ".ipynb_checkpoints/01.ipynb"]:
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).write_text(name)
    monkeypatch.setattr(launcher, "__file__", str(source.parent / "pplkit" / "__main__.py"))
    monkeypatch.setenv("JUPYTER_CONFIG_PATH", str(tmp_path / "config"))
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    return source


def files(folder):
    return {path.relative_to(folder).as_posix(): path.read_text() for path in folder.rglob("*") if path.is_file()}


def test_the_command_copies_the_real_chapters(tmp_path):
    subprocess.run([sys.executable, "-m", "pplkit", "chapters", tmp_path / "my course"], check=True)
    chapters = list(launcher.chapters_folder().glob("*.ipynb"))
    assert chapters
    for chapter in chapters:
        assert (tmp_path / "my course" / chapter.name).read_bytes() == chapter.read_bytes()


def test_a_changed_file_is_kept_and_a_missing_one_restored(source, tmp_path, capsys):
    course = tmp_path / "course"
    launcher.main(["chapters", str(course)])
    assert files(course) == {"01.ipynb": "01.ipynb", "data/02.csv": "data/02.csv"}
    (course / "01.ipynb").write_text("my answers")
    (course / "data/02.csv").unlink()
    launcher.main(["chapters", str(course)])
    assert files(course) == {"01.ipynb": "my answers", "data/02.csv": "data/02.csv"}
    assert "Kept your 01.ipynb" in capsys.readouterr().out


def test_a_wheels_own_chapters_come_first(source):
    inside = source.parent / "pplkit" / "chapters"
    inside.mkdir(parents=True)
    assert launcher.chapters_folder() == inside


def test_a_file_in_the_way_gets_a_message(source):
    with pytest.raises(SystemExit, match="Cannot copy the chapters"):
        launcher.main(["chapters", str(source / "01.ipynb")])


@pytest.mark.parametrize(
    ("arguments", "folder", "passed"),
    [
        ([], "pplkit-chapters", []),
        (["mine"], "mine", []),
        (["--port", "8890"], "pplkit-chapters", ["--port", "8890"]),
        (["mine", "--no-browser", "--port=8890"], "mine", ["--no-browser", "--port=8890"]),
    ],
)
def test_further_arguments_go_to_jupyterlab(source, tmp_path, monkeypatch, arguments, folder, passed):
    calls = []
    monkeypatch.setitem(sys.modules, "jupyterlab", SimpleNamespace(__spec__=object()))
    monkeypatch.setitem(sys.modules, "jupyterlab.labapp", SimpleNamespace(main=calls.append))
    launcher.main(["lab", *arguments])
    assert calls == [[str(tmp_path / "work" / folder), *passed]]
    assert "01.ipynb" in files(tmp_path / "work" / folder)


def test_the_news_prompt_is_off_and_the_users_own_settings_still_count(source, tmp_path, monkeypatch):
    config = pytest.importorskip("jupyterlab_server.config")
    own = tmp_path / "config" / "labconfig" / "page_config.json"
    own.parent.mkdir(parents=True)
    own.write_text('{"disabledExtensions": {"mine": true}}')
    monkeypatch.setitem(sys.modules, "jupyterlab.labapp", SimpleNamespace(main=lambda arguments: None))
    launcher.main(["lab"])
    disabled = config.get_page_config([])["disabledExtensions"]
    assert {"mine", "@jupyterlab/apputils-extension:announcements"} <= set(disabled)
    assert files(tmp_path / "config") == {"labconfig/page_config.json": '{"disabledExtensions": {"mine": true}}'}


def test_without_jupyterlab_it_says_what_to_install(source, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "jupyterlab", None)
    with pytest.raises(SystemExit, match="pip install jupyterlab"):
        launcher.main(["lab"])
    assert files(tmp_path / "work") == {}

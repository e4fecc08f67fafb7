import re
from pathlib import Path

from tfrec_core.columns import USUAL_NAMES
from tfrec_core.config import Config
from tfrec_tail import PAPER
from tfrec_tail.config import SessionConfig
from tfrec_vae.config import CDAEConfig, SlimConfig, VAEConfig

ROOT = Path(__file__).parents[1]


def page(name):
    return (ROOT / name).read_text(encoding="utf-8")


def test_the_python_examples_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = {}
    for name in ("docs/python.md", "docs/serving.md", "docs/users.md"):
        for code in re.findall(r"```python\n(.*?)```", page(name), re.DOTALL):
            exec(code, names)
    assert "tail_preference" in capsys.readouterr().out


def test_the_settings_table_is_current():
    table = page("docs/models.md").split("## Settings")[1].replace("`", "")
    rows = re.findall(r"^\| ([a-z_]+) \| (\S+) \| ?(\S*) \|", table, re.MULTILINE)
    assert {name for name, _, _ in rows} == set(SessionConfig.model_fields) - set(
        Config.model_fields
    )
    assert SessionConfig.parse({name: ours for name, ours, _ in rows}) == SessionConfig()
    paper = SessionConfig.parse({name: value for name, _, value in rows if value})
    assert paper == SessionConfig.parse(PAPER)


def test_the_user_settings_table_is_current():
    table = page("docs/users.md").split("## Settings")[1]
    rows = dict(re.findall(r"^\| `(\w+)` \| [^|]+ \| (\S+)", table, re.MULTILINE))
    defaults = dict(SlimConfig()) | dict(CDAEConfig()) | dict(VAEConfig())
    assert rows.keys() == defaults.keys() - Config.model_fields.keys()
    for name, text in rows.items():
        if text in ("open", "auto", "none"):
            assert not defaults[name]
        else:
            assert text == str(defaults[name]).lower().removesuffix(".0")


def test_the_column_names_are_current():
    for names in USUAL_NAMES.values():
        assert ", ".join(f"`{name}`" for name in names) in page("docs/data.md")


def test_ci_runs_the_readmes_test_command():
    [command] = [line for line in page("README.md").splitlines() if line.endswith("pytest")]
    assert command in page(".ci/run")

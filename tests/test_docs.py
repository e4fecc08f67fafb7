import base64
import re

import tensorflow as tf

from helpers import ROOT
from tfrec_core.config import Config
from tfrec_core.reading.columns import RARER_NAMES, USUAL_NAMES
from tfrec_export import make_example
from tfrec_export.server import development_server
from tfrec_tail import PAPER
from tfrec_tail.config import SessionConfig
from tfrec_vae.config import CDAEConfig, SlimConfig, VAEConfig


def page(name):
    return (ROOT / name).read_text(encoding="utf-8")


def run_examples(name, server=""):
    names = {}
    for code in re.findall(r"```python\n(.*?)```", page(name), re.DOTALL):
        exec(code.replace("localhost:8500", server), names)
    return names


def test_the_python_examples_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run_examples("README.md")
    assert "Classic blue" in capsys.readouterr().out
    run_examples("docs/python.md")
    with development_server(tmp_path / "saved_model", "tfrec", "127.0.0.1:0") as port:
        run_examples("docs/serving.md", f"127.0.0.1:{port}")
    assert "tail_preference" in capsys.readouterr().out
    for name in ("users", "tail", "comparing", "report"):
        run_examples(f"docs/{name}.md")

    made = run_examples("docs/reuse.md")
    assert made["recommender"].preference.w3.numpy().any()
    assert len(made["stayer"].trainable_weights) == 2
    assert made["own"].beta.numpy() > 0


def test_the_rest_example_is_what_it_says():
    [encoded] = re.findall(r'"b64": "(.*?)"', page("docs/serving.md"))
    examples = base64.b64decode(encoded), make_example(["Classic blue kettle"], k=5)
    assert tf.train.Example.FromString(examples[0]) == tf.train.Example.FromString(examples[1])


def test_the_settings_table_is_current():
    table = page("docs/models.md").split("## Settings")[1].replace("`", "")
    rows = re.findall(r"^\| ([a-z_]+) \| (\S+) \| ?(\S*) \|", table, re.MULTILINE)
    assert {name for name, _, _ in rows} == set(SessionConfig.model_fields) - set(
        Config.model_fields
    )
    assert (
        SessionConfig.parse({name: None if ours == "open" else ours for name, ours, _ in rows})
        == SessionConfig()
    )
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
    for names in (*USUAL_NAMES.values(), *RARER_NAMES.values()):
        assert ", ".join(f"`{name}`" for name in names) in page("docs/data.md")


def test_ci_runs_the_readmes_test_command():
    [command] = [line for line in page("README.md").splitlines() if line.endswith("pytest")]
    assert command in page(".ci/run")

"""The models of a comparison, as `--model` names them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from tfrec_cli.models import find_model
from tfrec_core.errors import TfrecError

USUAL = {"sessions": "tailnet,gru4rec,item-knn,s-pop,pop", "users": "vae,ease,pop"}
SHARED_SETTINGS = ("task", "min_rating")
"""These decide how the log is read, which happens once."""


@dataclass(frozen=True)
class Entrant:
    """A model, and the changes to its settings."""

    label: str
    name: str
    changes: dict[str, Any]

    @classmethod
    def parse(cls, label: str) -> Self:
        """From `name`, or `name:a=1:b=2`."""
        name, *assignments = label.split(":")
        find_model(name)
        if not all("=" in text for text in assignments):
            raise TfrecError(f"{label} lacks a value. Write NAME:KEY=VALUE, such as {name}:dim=64.")
        changes = dict(text.split("=", 1) for text in assignments)
        for key in changes.keys() & SHARED_SETTINGS:
            option = key.replace("_", "-")
            raise TfrecError(f"{label} cannot have a {key} of its own. Give --{option} for all.")
        return cls(label, name, changes)

    @property
    def folder(self) -> str:
        return re.sub(r"[^\w.-]+", "-", self.label)

    @property
    def settings(self) -> set[str]:
        """The names of all that it has."""
        return set(find_model(self.name).load()[0].config_class.model_fields)

    def check(self) -> None:
        """Raise if the settings are wrong."""
        from tfrec_core.miniature import miniature

        model_class, preset = find_model(self.name).load()
        try:
            miniature(model_class, preset | self.changes)
        except TfrecError as error:
            raise TfrecError(f"{self.label}: {error}") from error


def parse_entrants(texts: Sequence[str]) -> list[Entrant]:
    """Each text names one model, or several between commas."""
    entrants = [Entrant.parse(label.strip()) for text in texts for label in text.split(",")]
    folders = [entrant.folder for entrant in entrants]
    for entrant in entrants:
        if folders.count(entrant.folder) > 1:
            raise TfrecError(
                f"{entrant.label} is named twice. Name it once, or give one of the two a setting, "
                f"as in {entrant.name}:KEY=VALUE."
            )
    return entrants


def own_task(entrants: Sequence[Entrant]) -> str | None:
    """The task that these models are for, if any of them has one."""
    tasks = {task: each.name for each in entrants if (task := find_model(each.name).task)}
    if len(tasks) > 1:
        raise TfrecError(
            f"{tasks['sessions']} is for sessions and {tasks['users']} is for users. Leave one "
            "kind out, or give --task to set them all the same one."
        )
    return next(iter(tasks), None)


def with_changes(entrants: Sequence[Entrant], changes: Mapping[str, Any]) -> list[Entrant]:
    """Give each change to the models that have that setting, unless they have their own. Check."""
    for key in changes.keys() - {key for entrant in entrants for key in entrant.settings}:
        raise TfrecError(f"None of these models has a setting {key!r}. Check --set.")
    changed = []
    for entrant in entrants:
        shared = {key: changes[key] for key in changes.keys() & entrant.settings}
        changed.append(replace(entrant, changes=shared | entrant.changes))
        changed[-1].check()
    return changed

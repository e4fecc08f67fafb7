"""Figures in words: the sentence at the top, and the names of the metrics."""

import math
from collections.abc import Collection, Mapping
from typing import Any

from tfrec_cli.display import MEANINGS

RECALL = "recall@20"
LABELS = {"ndcg": "NDCG", "mrr": "MRR", "tail": "Tail share"}


def percent(fraction: float) -> str:
    """To a tenth of a point, unless that would show a little as nothing."""
    return f"{fraction:.3%}" if 0 < fraction < 0.0005 else f"{fraction:.1%}"


def label(metric: str) -> str:
    """`Tail coverage@20` for `tail_coverage@20`."""
    name, at, k = metric.partition("@")
    return LABELS.get(name, name.replace("_", " ").capitalize()) + at + k


def meaning(metric: str) -> str:
    """A few words on what a metric counts."""
    return MEANINGS[metric.partition("@")[0]]


def in_order(metrics: Collection[str]) -> list[str]:
    """The metrics that have a meaning, with accuracy first and then the tail."""
    return [name for kind in MEANINGS for name in metrics if name.partition("@")[0] == kind]


def headline(name: str, metrics: Mapping[str, Any]) -> str:
    """How a run's test figures compare with showing the best sellers."""
    ours, theirs = metrics["test"][RECALL], metrics["popularity"]["test"][RECALL]
    found = f"the next click {percent(ours)} of the time"
    if metrics["protocol"]["task"] == "users":
        found = f"{percent(ours)} of a user\u2019s hidden favourites"
    found = f"its list of 20 holds {found}"
    if metrics.get("model") == "pop" and not metrics["config"].get("tail_boost"):
        return f"{name} shows the best sellers, so it is the mark to beat: {found}."
    if percent(ours) == percent(theirs):
        return f"{name} ties with showing the best sellers: {found}, as theirs does."
    relation = "beats" if ours > theirs else "does worse than"
    if _is_within_chance(ours, theirs, metrics["data"]["test_examples"]):
        relation = "is too close to call against"
    return f"{name} {relation} showing the best sellers: {found}, against {percent(theirs)}."


def _is_within_chance(ours: float, theirs: float, examples: int) -> bool:
    """Whether the two differ by under two standard errors, taken as if from separate samples."""
    mean = (ours + theirs) / 2
    return abs(ours - theirs) < 2 * math.sqrt(2 * mean * (1 - mean) / examples)


def columns(name: str, metrics: Mapping[str, Any]) -> dict[str, Mapping[str, float]]:
    """The model's test figures, and those to show beside them, by their titles."""
    shown = {name: metrics["test"]}
    if "previous" in metrics and metrics["protocol"]["test_source"] == "validation":
        title = "before retraining" + (", no boost" if metrics["config"].get("tail_boost") else "")
        shown[title] = metrics["previous"]["validation"]
    others = {"unboosted": "no boost", "variational_part": "VAE part", "popularity": "best sellers"}
    return shown | {title: metrics[key]["test"] for key, title in others.items() if key in metrics}


def basis(metrics: Mapping[str, Any]) -> str:
    """What the test figures were measured on, and whether they are the exported model's."""
    protocol, count = metrics["protocol"], f"{metrics['data']['test_examples']:,}"
    for_users = protocol["task"] == "users"
    if protocol["test_is_of_exported_model"]:
        examples = "users" if for_users else "next clicks"
        return f"Measured on the exported model itself, with the {count} {examples} of a test log."
    examples = f"{count} held-out users" if for_users else f"the newest {count} clicks"
    has_goal = (protocol.get("tail_share"), protocol.get("max_recall_loss")) != (None, None)
    chose = " They also chose its boost." * (has_goal and protocol["test_source"] == "validation")
    return (
        f"Measured on {examples}, before the model learned from them. The exported model has "
        f"learned from them too, so these figures are not exactly its own.{chose}"
    )

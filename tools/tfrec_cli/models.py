"""The model table. A new model is one line here."""

import pkgutil
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from tfrec_core.errors import TfrecError

if TYPE_CHECKING:
    from tfrec_core.recommender import Recommender
    from tfrec_core.runs import Run


class Entry(NamedTuple):
    """Where to find a model's class and its settings. Naming them spares `--help` the import."""

    model: str
    task: str | None  # its own; None for whichever the log suits
    preset: str | None = None

    def load(self) -> tuple[type[Recommender], dict[str, Any]]:
        """Import the class and its settings."""
        settings = pkgutil.resolve_name(self.preset) if self.preset else {}
        return pkgutil.resolve_name(self.model), dict(settings)


MODELS = {
    "tailnet": Entry("tfrec_tail:TailNet", "sessions"),
    "tailnet-paper": Entry("tfrec_tail:TailNet", "sessions", "tfrec_tail:PAPER"),
    "tailnet-no-pm": Entry("tfrec_tail:TailNet", "sessions", "tfrec_tail:WITHOUT_PREFERENCE"),
    "tailnet-proportion": Entry("tfrec_tail:TailNet", "sessions", "tfrec_tail:PROPORTION"),
    "s-pop": Entry("tfrec_tail:SessionPopularity", "sessions"),
    "item-knn": Entry("tfrec_tail:ItemKNN", "sessions"),
    "fpmc": Entry("tfrec_tail:FPMC", "sessions"),
    "bpr-mf": Entry("tfrec_tail:BPRMF", "sessions"),
    "gru4rec": Entry("tfrec_tail:GRU4Rec", "sessions"),
    "narm": Entry("tfrec_tail:NARM", "sessions"),
    "stamp": Entry("tfrec_tail:STAMP", "sessions"),
    "repeatnet": Entry("tfrec_tail:RepeatNet", "sessions"),
    "sr-gnn": Entry("tfrec_tail:SRGNN", "sessions"),
    "vae": Entry("tfrec_vae:VAE", "users"),
    "vae-plain": Entry("tfrec_vae:VAE", "users", "tfrec_vae:PLAIN"),
    "vae-kl": Entry("tfrec_vae:VAE", "users", "tfrec_vae:ANNEALED"),
    "vae-fb": Entry("tfrec_vae:VAE", "users", "tfrec_vae:FREE_BITS"),
    "dae": Entry("tfrec_vae:DAE", "users"),
    "cdae": Entry("tfrec_vae:CDAE", "users"),
    "cslim": Entry("tfrec_vae:CSLIM", "users"),
    "ease": Entry("tfrec_vae:EASE", "users"),
    "pop": Entry("tfrec_core.popularity:Popularity", None),
}


def find_model(name: str) -> Entry:
    """The entry for `--model name`."""
    if name not in MODELS:
        raise TfrecError(f"There is no model named {name!r}. Choose one of: {', '.join(MODELS)}.")
    return MODELS[name]


def load_run(folder: Path) -> Run:
    """The run in `folder`, whichever model it holds."""
    from tfrec_core.runs import Run

    for entry in MODELS.values():
        entry.load()  # Keras finds only the classes that have been imported.
    return Run.load(folder)

"""A search for better settings, with Optuna. It reads the validation part, and never the test."""

import statistics
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import keras
import optuna
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import TrialState
from rich.console import Console

from tfrec_core.callbacks import Logs, figures_text
from tfrec_core.errors import TfrecError
from tfrec_core.evaluation import measure
from tfrec_core.examples import Examples
from tfrec_core.protocol import fit_candidate
from tfrec_core.recommender import Recommender
from tfrec_core.search_space import Range
from tfrec_core.sessions import Sessions

RANDOM_TRIALS = 5
"""The trials that end before any is pruned, and before the sampler goes by their scores."""
SAFE_EPOCHS = 2
"""A trial may trail for this many epochs without being pruned."""


class Outcome(NamedTuple):
    """A trial that ran to its end."""

    changes: dict[str, float]  # from the defaults
    figures: dict[str, float]  # on the whole validation part

    @property
    def score(self) -> float:
        return statistics.mean(self.figures.values())


def open_study(journal: Path, seed: int) -> optuna.Study:
    """The study in this file, or a new one. No other process may be using it."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(
        storage=JournalStorage(JournalFileBackend(str(journal))),
        pruner=optuna.pruners.MedianPruner(RANDOM_TRIALS, SAFE_EPOCHS),
        study_name="tfrec",
        direction="maximize",
        load_if_exists=True,
    )
    for stopped in study.get_trials(states=[TrialState.RUNNING]):
        study.tell(stopped.number, state=TrialState.FAIL)
    # With the same seed as before, a resumed search would draw the same settings again.
    seed += len(study.trials)
    study.sampler = optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=seed)
    return study


def outcomes(study: optuna.Study) -> list[Outcome]:
    """Those so far. The first is that of the defaults."""
    return [Outcome(**each.user_attrs) for each in study.get_trials(states=[TrialState.COMPLETE])]


def trials_made(study: optuna.Study) -> int:
    """All but those that were interrupted."""
    return len(study.get_trials(deepcopy=False, states=[TrialState.COMPLETE, TrialState.PRUNED]))


@dataclass(frozen=True)
class Search:
    """What every trial shares. `settings` are those that stay as they are."""

    model_class: type[Recommender]
    settings: Mapping[str, Any]
    space: Mapping[str, Range]
    training: Sessions
    validation: Examples
    epochs: int | None
    seed: int
    console: Console

    def add_trial(self, study: optuna.Study, deadline: float) -> None:
        """Try the defaults or, after them, what Optuna suggests. Stop at that `time.monotonic`."""
        keras.backend.clear_session()
        if not outcomes(study):
            study.enqueue_trial({name: each.default for name, each in self.space.items()})
        trial, start = study.ask(), time.monotonic()
        changes = self._suggest(trial)
        words = " ".join(f"{name}={value}" for name, value in changes.items()) or "the defaults"
        self.console.print(f"Trial {trials_made(study) + 1}: {words}", soft_wrap=True)
        try:
            outcome = Outcome(changes, self._figures(changes, _Referee(trial, deadline)))
        except TimeoutError:
            study.tell(trial, state=TrialState.FAIL)
            result = "  stopped, since the time is up"
        except (optuna.TrialPruned, TfrecError) as reason:
            if not outcomes(study):  # What is wrong with the defaults is the user's to put right.
                raise
            study.tell(trial, state=TrialState.PRUNED)
            result = f"  dropped. {reason}"
        else:
            for name, value in outcome._asdict().items():
                trial.set_user_attr(name, value)
            study.tell(trial, outcome.score)
            is_best = study.best_trial.number == trial.number
            result = figures_text(outcome.figures) + ("  the best so far" if is_best else "")
        self.console.print(f"  {time.monotonic() - start:5.1f} s{result}", soft_wrap=True)

    def _suggest(self, trial: optuna.Trial) -> dict[str, float]:
        """Changes to the defaults, rounded so that what is shown is exactly what was tried."""
        changes: dict[str, float] = {}
        for name, (default, low, high, is_log) in self.space.items():
            if isinstance(default, int):
                changes[name] = trial.suggest_int(name, int(low), int(high), log=is_log)
            else:
                changes[name] = float(f"{trial.suggest_float(name, low, high, log=is_log):.3g}")
            if trial.params[name] == default:
                del changes[name]
        return changes

    def _figures(self, changes: Mapping[str, float], referee: _Referee) -> dict[str, float]:
        candidate = fit_candidate(
            self.model_class,
            self.training,
            self.validation,
            settings={**self.settings, **changes},
            epochs=self.epochs,
            seed=self.seed,
            callbacks=[referee],
            console=Console(quiet=True),
        )
        return measure(candidate.model, self.validation, self.validation.watched)


class _Referee(keras.callbacks.Callback):
    """Ends a trial that has run out of time, or that trails most of the earlier ones."""

    def __init__(self, trial: optuna.Trial, deadline: float) -> None:
        super().__init__()
        self._trial, self._deadline = trial, deadline

    def on_train_batch_begin(self, batch: int, logs: Logs | None = None) -> None:
        if time.monotonic() >= self._deadline:
            raise TimeoutError

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        self._trial.report(logs["score"], epoch)
        is_last = self.model.stop_training or epoch + 1 == self.params["epochs"]
        if not is_last and self._trial.should_prune():
            raise optuna.TrialPruned(f"It trailed after {epoch + 1} epochs.")

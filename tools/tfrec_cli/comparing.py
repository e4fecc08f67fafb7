"""What `tfrec compare` does: a run for each model, and one table of them all."""

import time
import zlib
from dataclasses import dataclass, replace
from typing import Any

import keras

from tfrec_cli import display, restarting
from tfrec_cli.display import command_line, say
from tfrec_cli.entrants import Entrant
from tfrec_cli.fitting import checkpoint_of, train_run, write_run
from tfrec_cli.job import Inputs, Job
from tfrec_cli.resuming import Workspace
from tfrec_cli.standings import DECIDING, Standing, comparison_of, read_standings, write_comparison
from tfrec_core.atomic import new_folder
from tfrec_core.callbacks import figures_text
from tfrec_core.errors import TfrecError
from tfrec_core.splitting import drop_rare_items
from tfrec_core.vocabulary import Vocabulary

COMPILATIONS = 3
"""Those of one run: its training, and the two times that it catches up."""


@dataclass(frozen=True)
class Contest:
    """What all the models share."""

    job: Job
    inputs: Inputs
    workspace: Workspace

    def hold(self, entrants: list[Entrant]) -> None:
        """Train those that are not finished. Whatever happens, publish those that are."""
        self.workspace.require_same(self.job, self.inputs, self._goal())
        finished = read_standings(self.workspace.path)
        waiting = [entrant for entrant in entrants if not self._is_among(entrant, finished)]
        if finished:
            say(f"Finished before: {', '.join(each.row['name'] for each in finished.values())}.")
        try:
            failed = self._try_each(waiting)
        except KeyboardInterrupt, OSError:
            self._publish()
            say(f"Stopped. To go on, add {self.workspace.to_resume} to the same command.")
            raise
        self._publish()
        self.workspace.tidy()
        if failed:
            raise TfrecError(
                f"{', '.join(failed)} failed, as said above. Put that right, and add "
                f"{self.workspace.to_resume} to keep the finished models."
            )

    def _goal(self) -> dict[str, float | None]:
        names = {"--tail-share": "tail_share", "--max-recall-loss": "max_recall_loss"}
        return {option: self.job.options.get(name) for option, name in names.items()}

    def _asked(self, entrant: Entrant) -> dict[str, Any]:
        changes = {key: str(value) for key, value in sorted(entrant.changes.items())}
        changes.pop("task", None)  # The workspace checks it, whether or not it was spelled out.
        if self.job.item_features and "item_features" in entrant.settings:
            changes["item_features"] = str(zlib.crc32(self.job.item_features.read_bytes()))
        return changes | {name: self.job.options.get(name) for name in ("epochs", "seed")}

    def _is_among(self, entrant: Entrant, finished: dict[str, Standing]) -> bool:
        folder, standing = self.workspace.path / entrant.folder, finished.get(entrant.folder)
        if folder.exists() and (standing is None or standing.asked != self._asked(entrant)):
            raise TfrecError(
                f"{folder} was not trained with this --set, --epochs, --seed and --item-features. "
                f"Give the same as then, leave {entrant.label} out to keep it, or remove that "
                "folder to redo it."
            )
        return standing is not None

    def _try_each(self, entrants: list[Entrant]) -> list[str]:
        """The labels of those that failed."""
        failed: list[str] = []
        start = time.monotonic()
        for done, entrant in enumerate(entrants):
            # A fresh process would try the failed ones again.
            if not failed and restarting.is_due(start, COMPILATIONS * done):
                raise self.workspace.restart()
            say()
            say(f"{entrant.label} ({done + 1} of {len(entrants)})")
            if not self._try(entrant):
                failed.append(entrant.label)
            keras.backend.clear_session()
        return failed

    def _try(self, entrant: Entrant) -> bool:
        """Whether it has become a run. If not, the other models still get their turn."""
        try:
            self._train(entrant)
        except OSError:
            raise
        except Exception as error:
            reason = error if isinstance(error, TfrecError) else f"{type(error).__name__}: {error}"
            say(f"{entrant.label} failed. {reason}")
            return False
        return True

    def _train(self, entrant: Entrant) -> None:
        out, asked = self.workspace.path / entrant.folder, self._asked(entrant)
        # Named for the settings too, so that a change to them starts this model afresh.
        checkpoint = checkpoint_of(out.with_name(f"{out.name}-{zlib.crc32(str(asked).encode())}"))
        features = self.job.item_features if "item_features" in entrant.settings else None
        job = replace(self.job, changes=entrant.changes, item_features=features)
        with new_folder(out) as folder:
            start = time.perf_counter()
            run = train_run(job, entrant.name, self.inputs, folder, checkpoint, resume=True)
            seconds = time.perf_counter() - start
            write_run(run, self.inputs.log, folder, {})
            Standing.of(entrant, asked, run, seconds, folder).write(folder)
        checkpoint.unlink(missing_ok=True)
        test = {name: run.metrics["test"][name] for name in DECIDING[self.inputs.log.task]}
        say(f"Test{figures_text(test)}")

    def _publish(self) -> None:
        out, log = self.workspace.path, self.inputs.log
        if not (standings := list(read_standings(out).values())):
            return
        comparison = comparison_of(standings, log.task, self.inputs.sources)
        best = comparison["models"][0]
        kept = drop_rare_items(log, self.job.options.get("min_item_clicks", 1))
        vocabulary = Vocabulary.from_sessions(kept, best["metrics"]["config"]["head_share"])
        write_comparison(comparison, vocabulary, out)

        synthetic = " synthetic" if self.job.data is None else ""
        examples = "users" if log.task == "users" else "next clicks"
        say()
        say(f"On {comparison['test_examples']:,}{synthetic} test {examples}, in % ± a 95% margin:")
        display.show_comparison(comparison["models"], DECIDING[log.task])
        say(comparison["verdict"])
        say(f"The charts are in {out / 'report.html'}. To serve the leader:")
        say("  " + command_line("serve", out / best["folder"]))

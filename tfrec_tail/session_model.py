"""How the neural session models learn: their losses, their batches, and what they count."""

import math
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from tfrec_core.arrays import PADDING, Tensor
from tfrec_core.batching import filling
from tfrec_core.errors import TfrecError
from tfrec_core.histories import read_to_learn
from tfrec_core.negatives import NegativeSampler
from tfrec_core.pace import Pace
from tfrec_core.reading import Source
from tfrec_core.recommender import Score
from tfrec_core.room import TABLE_COPIES, require_catalogue
from tfrec_core.row_adam import RowAdam, by_rows
from tfrec_core.sessions import Sessions
from tfrec_core.settling import settle
from tfrec_core.vocabulary import Vocabulary
from tfrec_tail import counting
from tfrec_tail.config import NetworkConfig
from tfrec_tail.losses import SummedCrossEntropy
from tfrec_tail.output import (
    Prefixes,
    pairwise_losses,
    preference_losses,
    sampled_log_likelihood,
    saturation_losses,
)
from tfrec_tail.pipeline import packed_dataset
from tfrec_tail.placing import placed
from tfrec_tail.session_network import SessionNetwork, by_prefix
from tfrec_tail.transitions import SHARES, successors

MIN_STEPS_PER_EPOCH = 32
"""A small log gets smaller batches, so that an epoch still moves the weights."""
LAST_NEGATIVES = 4096
"""Catching up ends training, and is short, so it can afford up to so many."""


class SessionModel(SessionNetwork):
    """A next-item model on the fast path. A subclass writes `make_encoder`."""

    shared_by_rows = ("negatives", "log_chances")

    def __init__(self, vocabulary: Vocabulary, **settings: Any) -> None:
        super().__init__(vocabulary, **settings)
        config = self.config
        if config.loss == "bpr" and config.repeat_pointer:
            raise TfrecError("loss=bpr cannot train the repeat pointer. Set repeat_pointer=false.")
        self.sampler = None
        if config.loss in ("sampled", "bpr") and config.negatives:
            self.sampler = NegativeSampler(vocabulary, config.negatives)
            for table in self.item_tables():
                by_rows(table)

    @classmethod
    def require_room(cls, items: int, config: NetworkConfig) -> None:
        floats = TABLE_COPIES * config.dim * (1 if config.tied_embeddings else 3)
        if config.transition_share != 0:
            floats += TABLE_COPIES * 2 * successors(items)
        if config.loss in ("sampled", "bpr"):
            require_catalogue(items, floats, "dim")
        else:  # Adam's own two copies and a gradient, and the scores of every click in a batch
            require_catalogue(items, 1.5 * floats + 4 * config.batch_clicks, "batch_clicks or dim")

    @property
    def pace(self) -> Pace:
        """Longer than for users, since the newest sessions are the most like those to come."""
        usual = self.config.negatives or 0
        negatives = max(usual, min(4 * usual, LAST_NEGATIVES))
        return Pace(passes=4, rate=0.6, settings={"negatives": negatives})

    def batch_loss(self, batch: dict[str, Tensor], training: bool) -> Tensor:
        config, targets = self.config, by_prefix(batch["targets"])
        prefixes = self._encode(batch["items"], batch["starts"], training)
        if self.sampler is not None:
            losses = self._sampled_losses(prefixes, batch, self.sampler, training)
        elif config.loss == "binary":
            losses = SummedCrossEntropy(reduction=None)(targets, self._log_probabilities(prefixes))
        else:
            scores = self._log_probabilities(prefixes)
            losses = -ops.take_along_axis(scores, targets[:, None], axis=1)[:, 0]
        if prefixes.factors is not None and config.supervision:
            is_tail = targets >= self.vocabulary.head_size
            losses += config.supervision * preference_losses(prefixes.factors, is_tail)
        if prefixes.factors is not None and config.rectification == "scale" and training:
            losses += saturation_losses(prefixes.factors)
        return ops.mean(losses * by_prefix(batch["weights"]))

    def _sampled_losses(
        self, prefixes: Prefixes, batch: dict[str, Tensor], sampler: NegativeSampler, training: bool
    ) -> Tensor:
        targets, negatives = by_prefix(batch["targets"]), batch["negatives"]
        table = self.item_tables()[-1]

        target_vectors = ops.take(table, targets, axis=0)
        if prefixes.factors is None:
            target_logits = ops.sum(prefixes.query * target_vectors, axis=-1)
        else:
            is_tail = targets >= self.vocabulary.head_size
            target_logits = self.rectification.paired(
                prefixes.query, prefixes.factors, target_vectors, is_tail
            )
        logits = self._logits(
            prefixes, ops.take(table, negatives, axis=0), sampler.head_size, training
        )
        log_chances = batch["log_chances"]

        hidden = by_prefix(batch["target_slots"])[:, None]
        if self.config.loss == "bpr":
            return pairwise_losses(target_logits, logits, log_chances, hidden)
        if self.pointer is not None:
            item_slots = ops.repeat(batch["item_slots"], self.max_length, axis=0)
            seen_slots = ops.where(prefixes.seen == PADDING, PADDING, item_slots)
            hidden = ops.concatenate([hidden, seen_slots], axis=1)
        logits -= log_chances
        return -sampled_log_likelihood(prefixes, targets, target_logits, logits, hidden)

    def place_items(self, log: Sessions, known: Vocabulary | None = None) -> None:
        if not self.config.placing or self.embeddings.constraint is None:
            return
        ids, indices = self.vocabulary.ids, self.vocabulary.indices(log.ids)
        is_free = np.ones(len(ids), bool) if known is None else known.indices(ids) == PADDING
        if is_free.any() and len(log := counting.newest_known(log, indices)):
            chances = counting.transitions(log, indices[log.codes], len(ids), half_life=0)
            self.embeddings.assign(placed(self.embeddings.numpy(), chances, is_free))

    def solve(self, log: Sessions, score: Score | None = None) -> None:
        """Count the transitions and the trends. A little more data leaves them as they are."""
        weights = self.log_specific_weights()
        if not weights or (self.is_fragment(log) and weights[-1].numpy().any()):
            return
        indices = self.vocabulary.indices(log.ids)
        if not len(log := counting.newest_known(log, indices)):
            return
        clicks, half_life = (log, indices[log.codes], len(self.vocabulary)), self.config.half_life
        if self.trends is not None and half_life:
            self.trends.assign(self.config.trend * counting.trends(*clicks, half_life))
        if (layer := self.transitions) is not None:
            # Counts need no epochs to settle, so they can forget sooner than the network.
            chances = counting.transitions(*clicks, half_life / 3)
            layer.set_weights([*counting.largest(chances, layer.targets.shape[1]), np.zeros(())])
            settle(self, "transition_share", SHARES, layer.share.assign, score)

    def dataset(self, log: Source | Sessions) -> tf.data.Dataset:
        return packed_dataset(
            read_to_learn(self.config, log),
            self.vocabulary,
            rows=self._batch_rows(),
            length=self.max_length,
            half_life=self.config.half_life,
            sampler=self.sampler,
            seed=self.pipeline_seed(),
        )

    def default_optimizer(self) -> keras.optimizers.Optimizer:
        """Adam at a steady rate. The weights that count are its average over half an epoch.

        Averaging does the work of a decaying rate without knowing how long the run will be.
        """
        steps = self.vocabulary.counts.sum() / (self._batch_rows() * self.max_length)
        momentum = float(1 - 1 / min(max(steps / 2, 1), 1000))
        return RowAdam(
            self.config.learning_rate,
            row_rate=self.config.item_rate,
            beta_2=0.99,
            weight_decay=self.config.weight_decay or None,
            use_ema=True,
            ema_momentum=momentum,
        )

    def _batch_rows(self) -> int:
        clicks = self.vocabulary.counts.sum()
        batch = filling(self.config.batch_clicks, clicks, self.replicas)
        rows = math.ceil(min(batch, clicks / MIN_STEPS_PER_EPOCH) / self.max_length)
        return rows + -rows % self.replicas

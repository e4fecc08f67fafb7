"""From a session's clicks to its scores: what the neural models have around their encoders."""

import inspect
from functools import partial
from typing import Any, ClassVar, Self

import keras
from keras import ops

from tfrec_core.arrays import PADDING, Tensor
from tfrec_core.errors import TfrecError
from tfrec_core.products import products
from tfrec_core.recommender import Recommender
from tfrec_core.vocabulary import Vocabulary
from tfrec_tail.config import UNAIDED, UNCOUNTED, NetworkConfig, SessionConfig
from tfrec_tail.layers.base import ends, visibility
from tfrec_tail.layers.preference import PreferenceMechanism
from tfrec_tail.layers.rectification import Rectification
from tfrec_tail.layers.repeats import RepeatPointer
from tfrec_tail.output import (
    Prefixes,
    log_probabilities,
    share_out,
)
from tfrec_tail.transitions import Transitions


class SessionNetwork(Recommender):
    """The weights and the scores of a next-item model. `SessionModel` adds how it learns."""

    config_class: ClassVar[type[NetworkConfig]] = SessionConfig
    config: NetworkConfig
    has_vectors = True
    unit_vectors: ClassVar[bool] = True
    """Whether tied vectors are kept at length 1."""

    def __init__(self, vocabulary: Vocabulary, **settings: Any) -> None:
        super().__init__(vocabulary, **settings)
        config = self.config
        self.encoder = self.make_encoder()
        embedded_shape = (None, None, config.dim)
        self.encoder.build(embedded_shape)
        states_shape, query_shape = self.encoder.compute_output_shape(embedded_shape)

        self.embeddings = self._add_embeddings()
        self.w4 = None if config.tied_embeddings else self._add_w4(query_shape[-1])
        self.preference = self.pointer = None
        if config.preference:
            self.preference = PreferenceMechanism(
                config.attention_units, config.softmax_attention, config.learned_tail_vectors
            )
            self.preference.build(states_shape)
        if config.repeat_pointer:
            self.pointer = self.make_pointer(query_shape[-1])
            self.pointer.build(states_shape, query_shape)
        self.rectification = Rectification(config.rectification)
        self.transitions = self.trends = None
        if config.transition_share != 0:
            self.transitions = Transitions(len(vocabulary))
        if config.trend:
            self.trends = self.add_weight(
                (len(vocabulary),), "zeros", trainable=False, name="trends"
            )
        self.built = True

    def make_encoder(self) -> keras.Layer:
        """A layer from `(embedded, items, starts)` to the states and the query of each prefix.

        It serves more quickly if it takes `last_only`, as `TailNetEncoder` does.
        """
        raise NotImplementedError

    def make_pointer(self, query_width: int) -> keras.Layer:
        """A layer that is called, and answers, as `RepeatPointer` is and does."""
        if query_width != self.config.dim:
            raise TfrecError(
                f"The repeat pointer needs a query as wide as dim, {self.config.dim}, and this "
                f"one has {query_width}. Set repeat_pointer=false, or tied_embeddings=true."
            )
        return RepeatPointer(self.config.attention_units, self.config.max_length - 1)

    def _add_embeddings(self) -> keras.Variable:
        tied, dim = self.config.tied_embeddings, self.config.dim
        is_unit = tied and self.unit_vectors
        return self.add_weight(
            name="embeddings",
            shape=(len(self.vocabulary), dim),
            initializer=keras.initializers.RandomNormal(stddev=(1 if is_unit else 0.5) / dim**0.5),
            # Kept at length 1 by the optimizer, so a request need not normalise the catalogue.
            constraint=keras.constraints.UnitNorm(axis=1) if is_unit else None,
        )

    def _add_w4(self, width: int) -> keras.Variable:
        """Equation 5's W4, with a row for each item.

        It starts as copies of the embeddings, so even a rare item is likely to follow itself.
        """
        copies = ops.take(self.embeddings, ops.arange(width) % self.config.dim, axis=1)
        return self.add_weight(
            name="w4", shape=copies.shape, initializer=lambda shape, dtype: copies
        )

    @property
    def max_length(self) -> int:
        return self.config.max_length

    @property
    def head_quota(self) -> bool:
        return self.config.head_quota

    def item_tables(self) -> list[keras.Variable]:
        """The input vectors first, and the output vectors last."""
        return [self.embeddings] if self.w4 is None else [self.embeddings, self.w4]

    def call(self, history: Tensor) -> dict[str, Tensor]:
        """Score the next item.

        Args:
            history: int `[batch, length]`, item indices with `PADDING` on the left.

        Returns:
            `scores` `[batch, items]`, as log-probabilities, and with the preference mechanism
            `tail_preference` `[batch]`, which is `R_tail`.
        """
        prefixes = self._encode_whole(history)
        logits = self._catalogue_logits(prefixes)
        if self.trends is not None:
            logits += self.trends
        blend = share_out if self.transitions is None else partial(self.transitions.blend, history)
        outputs = {"scores": log_probabilities(prefixes, logits, blend)}
        if prefixes.factors is not None:
            is_empty = history[:, -1] == PADDING
            outputs["tail_preference"] = ops.where(is_empty, 0.5, prefixes.factors[:, 1])
        return outputs

    def query_vectors(self, history: Tensor) -> Tensor:
        prefixes = self._encode_whole(history)
        if prefixes.factors is None:
            return prefixes.query
        return self.rectification.fold_queries(prefixes.query, prefixes.factors)

    def candidate_vectors(self) -> Tensor:
        vectors = ops.convert_to_tensor(self.item_tables()[-1])
        if self.preference is None:
            return vectors
        return self.rectification.fold_items(vectors, self.vocabulary.head_size)

    def _encode_whole(self, history: Tensor) -> Prefixes:
        history = ops.cast(history, "int32")
        # Padding forms sessions of its own, so the first click starts afresh.
        starts = ops.pad(history == PADDING, [[0, 0], [1, 0]], constant_values=True)[:, :-1]
        return self._encode(ops.maximum(history, 0), starts, last_only=True)

    def _encode(
        self, items: Tensor, starts: Tensor, training: bool = False, last_only: bool = False
    ) -> Prefixes:
        """Every prefix of each row, or only its longest."""
        embedded = ops.take(self.embeddings, items, axis=0)
        can_skip = "last_only" in inspect.signature(self.encoder.call).parameters
        shortcut = {"last_only": last_only} if can_skip else {}
        states, query = self.encoder(embedded, items, starts, training=training, **shortcut)
        query = query if can_skip else ends(query, last_only)
        factors = pointer = None
        if self.preference is not None:
            is_tail = items >= self.vocabulary.head_size
            factors = self.preference(states, is_tail, starts, last_only=last_only)
        if self.pointer is not None:
            pointer = self.pointer(states, query, embedded, items, starts, last_only=last_only)
        seen = ops.where(visibility(items, starts, None, last_only), items[:, None, :], PADDING)
        scale = self.config.logit_scale / (1 if training else self.config.temperature)
        fields = (ops.cast(query, "float32") * scale, factors, seen, pointer)
        flatten = partial(ops.squeeze, axis=1) if last_only else by_prefix
        return Prefixes(*(None if field is None else flatten(field) for field in fields))

    def _logits(
        self, prefixes: Prefixes, item_vectors: Tensor, head_size: int, training: bool = False
    ) -> Tensor:
        if prefixes.factors is None:
            return products(prefixes.query, item_vectors, self.layer_dtype)
        logits = self.rectification(
            prefixes.query, prefixes.factors, item_vectors, head_size=head_size, training=training
        )
        return ops.cast(logits, "float32")

    def _catalogue_logits(self, prefixes: Prefixes) -> Tensor:
        item_vectors = ops.convert_to_tensor(self.item_tables()[-1])
        return self._logits(prefixes, item_vectors, self.vocabulary.head_size)

    def _log_probabilities(self, prefixes: Prefixes) -> Tensor:
        return log_probabilities(prefixes, self._catalogue_logits(prefixes))

    def log_specific_weights(self) -> list[keras.Variable]:
        trends = [] if self.trends is None else [self.trends]
        return trends + ([] if self.transitions is None else self.transitions.weights)

    def encoder_copy(self) -> Self:
        return self.with_vocabulary(self.vocabulary, **UNCOUNTED)

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        return super().from_config(UNAIDED | config)  # A file has only the aids that it names.


def by_prefix(by_row: Tensor) -> Tensor:
    """`[rows, length, ...]` as `[rows × length, ...]`."""
    return ops.reshape(by_row, (-1, *ops.shape(by_row)[2:]))

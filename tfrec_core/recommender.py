"""The base class of every model."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, partial
from typing import Any, ClassVar, Self

import keras
import numpy as np
import pandas as pd
import tensorflow as tf

from tfrec_core.arrays import Array, Tensor
from tfrec_core.averaging import AveragedWeights
from tfrec_core.boosting import rarity_of
from tfrec_core.carrying import are_alike, carry_weights
from tfrec_core.config import Config
from tfrec_core.errors import TfrecError
from tfrec_core.histories import read_to_learn
from tfrec_core.ids import history_texts, id_texts, padded_batches
from tfrec_core.learner import Learner
from tfrec_core.lookup import Lookup
from tfrec_core.pace import Pace
from tfrec_core.ranking import Ranker
from tfrec_core.reading import Source
from tfrec_core.recommending import recommend, tail_preferences
from tfrec_core.requests import HISTORIES_SPEC
from tfrec_core.sessions import Sessions
from tfrec_core.tables import name_sources
from tfrec_core.vectors import cosines, embed, require_vectors
from tfrec_core.vocabulary import Vocabulary

Score = Callable[[str], float]
"""Measures a model on validation, given a few words on the setting that is being tried."""


class Recommender(Learner):
    """A Keras model that takes and returns the user's own item ids.

    A subclass builds its weights in `__init__` and writes `call`, which maps item indices
    `[batch, length]` (oldest first, `PADDING` on the left) to `{"scores": [batch, items]}`, as
    log-probabilities. One that learns by gradients also writes `dataset`, `batch_loss`,
    `default_optimizer` and `item_tables`. One whose weights are solved for writes `solve`. One that
    `has_vectors` writes `query_vectors` and `candidate_vectors`.

    Args:
        vocabulary: the catalogue.
        **settings: fields of the class's `config_class`.
    """

    config_class: ClassVar[type[Config]] = Config
    has_vectors: ClassVar[bool] = False

    def __init__(
        self,
        vocabulary: Vocabulary,
        *,
        name: str | None = None,
        trainable: bool = True,
        **settings: Any,
    ) -> None:
        super().__init__(name=name, trainable=trainable)
        if not isinstance(vocabulary, Vocabulary):
            raise TfrecError(f"To make a model from a log, use {type(self).__name__}.for_log(log).")
        self.vocabulary = vocabulary
        self.config = self.config_class.parse(settings).for_catalogue(len(vocabulary))
        self.rarity = None
        if self.config.boost_rule == "targeted":  # The clicks stand in until it is measured.
            self.rarity = self.add_weight(
                (len(vocabulary),), "zeros", trainable=False, name="rarity"
            )
            self.rarity.assign(rarity_of(vocabulary.counts, vocabulary.head_size))

    @classmethod
    def for_log(cls, log: Source | Sessions, **settings: Any) -> Self:
        """An untrained model whose catalogue is the items of `log`, a DataFrame or a file."""
        config = cls.config_for(log, settings)
        log = read_to_learn(config, log)
        vocabulary = Vocabulary.from_sessions(log, config.head_share)
        cls.require_room(len(vocabulary), config)
        model = cls(vocabulary, **dict(config))
        model.place_items(log)
        return model

    @classmethod
    def config_for(cls, log: Source | Sessions, settings: Mapping[str, Any]) -> Config:
        """The validated settings. A log that has already been read brings its own task."""
        if isinstance(log, Sessions):
            if settings.get("task", log.task) != log.task:
                raise TfrecError(f"This log was read as {log.task}, so give no other task.")
            settings = {**settings, "task": log.task}
        return cls.config_class.parse(settings)

    @classmethod
    def require_room(cls, items: int, config: Any) -> None:
        """Raise if training on this many items would not fit in memory."""

    @property
    def max_length(self) -> int:
        """How many of a history's last known items the model reads."""
        raise NotImplementedError

    @property
    def head_quota(self) -> bool:
        """Whether the head gets the same share of each list as it has of those items."""
        return False

    @property
    def pace(self) -> Pace:
        """How a run catches up on what it held out."""
        return Pace()

    def dataset(self, log: Source | Sessions) -> tf.data.Dataset:
        """One epoch of shuffled batches for `fit`."""
        raise TfrecError(f"{type(self).__name__} has no batches and no loss. Give fit the log.")

    def item_tables(self) -> list[keras.Variable]:
        """The weights that have one row for each item. The first holds the items' vectors."""
        return []

    def query_vectors(self, history: Tensor) -> Tensor:
        """`[batch, width]`, whose product with `candidate_vectors` gives the model's logits."""
        raise NotImplementedError

    def candidate_vectors(self) -> Tensor:
        """`[items, width]`."""
        raise NotImplementedError

    def encoder_copy(self) -> Self:
        """A copy, which need hold no more than the vectors depend on."""
        return self.with_vocabulary(self.vocabulary)

    def own_callbacks(self, steps: int, given: list[Any]) -> list[keras.callbacks.Callback]:
        """What a `fit` of this many `steps` needs beside the callbacks that it was `given`."""
        optimizer: Any = getattr(self.optimizer, "inner_optimizer", self.optimizer)
        return [AveragedWeights()] if optimizer.use_ema else []

    def place_items(self, log: Sessions, known: Vocabulary | None = None) -> None:
        """Give the items that are not `known` better first vectors than random ones."""

    def solve(self, log: Sessions, score: Score | None = None) -> None:
        """Set the weights that are solved for, and not trained.

        Args:
            score: if given, it decides the settings that were left open.
        """

    def is_fragment(self, log: Sessions) -> bool:
        """Whether `log` is so much smaller than the model's own that solving would forget most."""
        return bool(log.item_clicks.sum() < self.vocabulary.counts.sum() / 2)

    @property
    def solves_last(self) -> bool:
        """Whether `solve` needs the trained weights."""
        return False

    def log_specific_weights(self) -> list[keras.Variable]:
        """The weights that mean nothing for another log, so `with_vocabulary` leaves them out."""
        return []

    def parts(self) -> dict[str, Recommender]:
        """Models within this one that are worth scoring alone."""
        return {}

    def recommend(
        self,
        histories: Iterable[Iterable[Any]],
        k: int = 20,
        tail_boost: float | None = None,
        exclude: Iterable[Any] | None = None,
        allow: Iterable[Any] | None = None,
        exclude_seen: bool | None = None,
    ) -> pd.DataFrame:
        """The best `k` items for each history.

        Args:
            histories: lists of item ids, oldest first. Unknown ids are skipped, and a history
                without a known id gets the popular items.
            k: the length of each list. Filters may leave it shorter.
            tail_boost: more gives more tail items, and 0 the plain ranking. By default it is the
                model's own setting.
            exclude: ids never to show: one list for all the histories, or one for each.
            allow: the only ids to show, in either of those forms.
            exclude_seen: whether to leave out the history's own items. By default it is off for
                sessions, and on for users.

        Returns:
            The columns `history` (its place in `histories`), `rank` (from 1), `item_id`, `score`
            and `is_tail`.
        """
        boost, exclude_seen = self.boost_or_own(tail_boost), self.excludes_seen(exclude_seen)
        return recommend(self.ranker, histories, k, boost, exclude, allow, exclude_seen)

    def boost_or_own(self, tail_boost: float | None) -> float:
        """`tail_boost`, or the model's own setting if that is None."""
        return self.config.tail_boost if tail_boost is None else tail_boost

    def excludes_seen(self, asked: bool | None = None) -> bool:
        """As `asked`, if it was. Sessions often go back to an item, but users want new ones."""
        return self.config.task == "users" if asked is None else bool(asked)

    def tail_preference(self, histories: Iterable[Iterable[Any]]) -> Array:
        """`[histories]`: how much each wants the tail, from 0 to 1; 0.5 without a known id."""
        return tail_preferences(self.ranker, histories)

    def similar_items(
        self, items: Iterable[Any], k: int = 20, allow: Iterable[Any] | None = None
    ) -> pd.DataFrame:
        """The `k` items whose vectors are nearest to each of `items`. An unknown id has none.

        Returns:
            The columns `source` (the id asked about), `rank`, `item_id`, `score` (the cosine) and
            `is_tail`.
        """
        sources = id_texts(items)
        table = recommend(self.neighbours, [[item] for item in sources], k, 0, None, allow, True)
        return name_sources(table, sources)

    def embed(self, histories: Iterable[Iterable[Any]]) -> Array:
        """`[histories, width]`: a vector for each list of ids, or zeros if it has no known id."""
        require_vectors(self)
        lists = history_texts(histories)
        vectors = map(self.compiled_embed, padded_batches(lists, self.ranker.batch_size))
        return np.concatenate(list(vectors))[: len(lists)]

    def item_vectors(self) -> pd.DataFrame:
        """A row for each item id, whose product with a vector from `embed` is the item's logit."""
        require_vectors(self)
        ids = pd.Index(self.vocabulary.ids, name="item_id")
        return pd.DataFrame(self.candidate_vectors().numpy(), ids)

    @cached_property
    def lookup(self) -> Lookup:
        return Lookup(self.vocabulary)

    @cached_property
    def ranker(self) -> Ranker:
        """The ranking path around this model. It always reads the current weights."""
        return Ranker(self, self.lookup, self.max_length, self.head_quota, rarity=self.rarity)

    @cached_property
    def neighbours(self) -> Ranker:
        """The ranking path around the likeness of one item's vector to the others'."""
        require_vectors(self)
        return Ranker(partial(cosines, self.item_tables()[0]), self.lookup, 1, falls_back=False)

    @cached_property
    def compiled_embed(self) -> Callable[[Tensor], Tensor]:
        """`embed` for a padded string matrix, traced once for every shape."""
        function: Callable[[Tensor], Tensor] = tf.function(
            partial(embed, self), input_signature=[HISTORIES_SPEC], autograph=False
        )
        return function

    def with_vocabulary(self, vocabulary: Vocabulary, **changes: Any) -> Self:
        """A copy for another catalogue. Items in both keep their vectors; new ones start afresh."""
        copy = type(self)(vocabulary, **dict(self.config) | changes)
        if not are_alike(self, copy):
            raise TfrecError(
                f"A model that has learned cannot take these settings: {changes}. They change its "
                "weights' shapes, so leave them out, or train afresh."
            )
        carry_weights(self, copy)
        return copy

    def become(self, twin: Self) -> None:
        """Take the weights and settings of this same model, as made for other hardware."""
        if twin is not self:
            self.config = twin.config
            for own, other in zip(self.weights, twin.weights, strict=True):
                own.assign(other)

    def fit(self, x: Any = None, **options: Any) -> keras.callbacks.History:
        """As in Keras, but `x` and `validation_data` may be logs, and `compile` is optional."""
        if options.get("batch_size") or options.get("validation_split"):
            raise TfrecError(
                "fit takes no batch_size or validation_split. The batch is one of the model's "
                "settings, and validation_data takes a log."
            )
        log = None if isinstance(x, tf.data.Dataset) else read_to_learn(self.config, x)
        history = keras.callbacks.History()
        solvable = log if self.trainable else None
        if solvable is not None and not self.solves_last:  # so that checkpoints are whole
            self.solve(solvable)
        if self.trainable_weights:
            history = self._train(x if log is None else self.dataset(log), options)
        if solvable is not None and self.solves_last:
            self.solve(solvable)
        return history

    def _train(self, dataset: tf.data.Dataset, options: dict[str, Any]) -> keras.callbacks.History:
        if not self.compiled:
            self.compile()
        if options.get("validation_data") is not None:
            options["validation_data"] = self.dealt(self._as_dataset(options["validation_data"]))
        given = list(options.get("callbacks") or [])
        steps = int(options.get("steps_per_epoch") or dataset.cardinality())
        options["callbacks"] = self.own_callbacks(options.get("epochs", 1) * steps, given) + given
        return super().fit(self.dealt(dataset), **{"shuffle": False, **options})

    def evaluate(self, x: Any = None, **options: Any) -> Any:
        """The loss, as in Keras, but `x` may be a log. `tfrec_core.evaluate` measures the lists."""
        if not self.compiled:
            self.compile()
        is_from_fit = options.get("_use_cached_eval_dataset")
        return super().evaluate(x if is_from_fit else self.dealt(self._as_dataset(x)), **options)

    def _as_dataset(self, data: Any) -> tf.data.Dataset:
        return data if isinstance(data, tf.data.Dataset) else self.dataset(data)

    def get_config(self) -> dict[str, Any]:
        # The ids go in the config because a .keras file corrupts an adapted StringLookup.
        return {
            "name": self.name,
            "trainable": self.trainable,
            "vocabulary": self.vocabulary.get_config(),
            **self.config.model_dump(),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        vocabulary = Vocabulary(**config["vocabulary"])
        config = {"boost_rule": "uniform", **config}  # the only rule of a file that names none
        model = cls(**{**config, "vocabulary": vocabulary, "trainable": True})
        model.trainable = config["trainable"]  # Unlike the argument, this reaches the inner layers.
        return model

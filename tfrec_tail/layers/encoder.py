"""TailNet's network, from the clicked items' vectors to a query."""

from typing import Any

import keras
from keras import ops

from tfrec_core.arrays import Shape, Tensor
from tfrec_core.products import products
from tfrec_tail.layers.attention import AttentionPooling
from tfrec_tail.layers.base import SessionLayer, ends
from tfrec_tail.layers.repeats import RepeatEncoder
from tfrec_tail.layers.session_gru import SessionGRU


@keras.saving.register_keras_serializable("tfrec")
class TailNetEncoder(SessionLayer):
    """Equations 1 and 5: a GRU, then attention pooling. The defaults are the paper's network.

    Args:
        units: the GRU's width.
        attention_units, normalize, max_distance: see `AttentionPooling`.
        tied: make the query a unit vector among the items' own: the last item, plus the pooled
            items, plus a learned correction. Otherwise it is `[S_l; S_g]`.
        mark_repeats: put a `RepeatEncoder` before the GRU.
        dropout: the rate on the items' vectors.

    Call arguments:
        embedded: `[rows, length, dim]`.
        items: int `[rows, length]`.
        starts: optional bool `[rows, length]`.

    Returns:
        The states `[rows, length, units]`, and the query `[rows, length, dim or 2 × units]`.
        `last_only` shortens the query alone.
    """

    arguments = (
        "units",
        "attention_units",
        "normalize",
        "max_distance",
        "tied",
        "mark_repeats",
        "dropout",
    )

    def __init__(
        self,
        units: int,
        attention_units: int,
        normalize: bool = False,
        max_distance: int = 0,
        tied: bool = False,
        mark_repeats: bool = False,
        dropout: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.attention_units = attention_units
        self.normalize = normalize
        self.max_distance = max_distance
        self.tied = tied
        self.mark_repeats = mark_repeats
        self.dropout = dropout
        inherited = self.inherited
        # Rows are unrelated, so they share a mask. XLA's random numbers are slow on a CPU.
        self.drop = keras.layers.Dropout(dropout, noise_shape=(1, None, None), **inherited)
        self.repeats = RepeatEncoder(**inherited) if mark_repeats else None
        self.gru = SessionGRU(units, **inherited)
        self.pooling = AttentionPooling(attention_units, normalize, max_distance, **inherited)

    def build(self, embedded_shape: Shape) -> None:
        if self.repeats is not None:
            self.repeats.build(embedded_shape)
        self.gru.build(embedded_shape)
        self.pooling.build(self.gru.compute_output_shape(embedded_shape))
        if self.tied:
            dim = embedded_shape[-1]
            self.correction = self.add_weight(
                shape=(dim, self.units + dim),
                initializer=keras.initializers.RandomNormal(stddev=0.02),
                name="correction",
            )

    def call(
        self,
        embedded: Tensor,
        items: Tensor,
        starts: Tensor | None = None,
        training: bool = False,
        embedded_mask: Tensor | None = None,
        last_only: bool = False,
    ) -> tuple[Tensor, Tensor]:
        embedded = inputs = self.drop(embedded, training=training)
        if self.repeats is not None:
            inputs = self.repeats(embedded, items, starts, embedded_mask=embedded_mask)
        states = self.gru(inputs, starts, mask=embedded_mask)
        values = embedded if self.tied else None
        pooled = self.pooling(states, values, starts, mask=embedded_mask, last_only=last_only)
        if not self.tied:
            return states, self.drop(pooled, training=training)
        query = ends(embedded, last_only) + pooled[..., self.units :]
        return states, ops.normalize(query + products(pooled, self.correction))

    def compute_output_spec(self, *args: Any, last_only: bool = False, **kwargs: Any) -> Any:
        states, query = super().compute_output_spec(*args, **kwargs)
        rows, length, width = query.shape
        return states, keras.KerasTensor((rows, 1 if last_only else length, width), query.dtype)

    def compute_output_shape(self, embedded_shape: Shape) -> tuple[Shape, Shape]:
        query_shape = embedded_shape if self.tied else (*embedded_shape[:-1], 2 * self.units)
        return self.gru.compute_output_shape(embedded_shape), query_shape

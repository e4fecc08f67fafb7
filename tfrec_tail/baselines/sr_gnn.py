"""SR-GNN: Wu et al., "Session-based Recommendation with Graph Neural Networks", AAAI 2019."""

import keras
from keras import ops

from tfrec_core.arrays import Shape, Tensor
from tfrec_tail.baselines.parts import PLAIN, Baseline, Encoder, Linear, means
from tfrec_tail.layers.base import distances, ends, same_item, visibility


class GraphEncoder(Encoder):
    """One gated step on the graph of each prefix, then attention over its nodes.

    Each prefix has a graph of its own, but a click adds one edge, which changes only its two ends.
    So two states for each click serve every prefix: its item's node as the session `arrived`
    there, and as it `left`. In a prefix, an item's node is that of its latest click.
    """

    def build(self, embedded_shape: Shape) -> None:
        dim = self.dim
        self.incoming, self.outgoing = Linear(dim, 3 * dim, bias=True), Linear(dim, 3 * dim)
        self.gates, self.candidate = Linear(dim, 2 * dim), Linear(dim, dim)
        self.attention = self.sigmoid_attention(dim)
        self.hybrid = Linear(2 * dim, dim)

    def call(
        self, embedded: Tensor, items: Tensor, starts: Tensor, last_only: bool = False
    ) -> tuple[Tensor, Tensor]:
        visits = same_item(items, visibility(items, starts))
        arrived, left = self._nodes(self.drop(embedded), visits, starts)

        # How often each prefix has clicked an item, at the place of its latest click.
        visits = ops.cast(visits, embedded.dtype)
        visible = ops.cast(visibility(items, starts, None, last_only), embedded.dtype)
        is_latest = ops.matmul(visible, visits) == 1
        counts = ops.where(is_latest, visible * ops.sum(visits, -1)[:, None], 0.0)
        is_last = ends(distances(items), last_only) == 0

        last = ends(arrived, last_only)
        alone = ops.reshape(last, (-1, 1, self.dim))
        own = ops.reshape(self.attention(alone, alone), (*ops.shape(last)[:2], 1))
        pooled = own * ops.sum(ops.where(is_last, counts, 0.0), -1, keepdims=True) * last
        pooled += ops.matmul(self.attention(last, left) * ops.where(is_last, 0.0, counts), left)
        return arrived, self.hybrid(ops.concatenate([last, pooled], -1))

    def _nodes(self, nodes: Tensor, visits: Tensor, starts: Tensor) -> tuple[Tensor, Tensor]:
        """Equations 1 to 5. `H` is linear, so it is part of the gates' own weights."""
        entries = ops.logical_and(visits, ops.logical_not(starts)[:, None])
        incoming = self.incoming(means(entries, ops.roll(nodes, 1, axis=1)))
        following, own = ops.roll(nodes, -1, axis=1), self.gates(nodes)

        def step(exits: Tensor) -> Tensor:
            messages = incoming + self.outgoing(means(exits, following))
            update, reset = ops.split(ops.sigmoid(messages[..., : 2 * self.dim] + own), 2, -1)
            candidate = ops.tanh(messages[..., 2 * self.dim :] + self.candidate(reset * nodes))
            return nodes + update * (candidate - nodes)

        return step(ops.logical_and(visits, distances(starts) > 0)), step(visits)


@keras.saving.register_keras_serializable("tfrec")
class SRGNN(Baseline):
    """A gated graph network on the session's transitions."""

    encoder_class = GraphEncoder
    config_class = PLAIN.with_defaults(dropout=0.4)

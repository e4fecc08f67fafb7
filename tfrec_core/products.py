"""The matrix product that training spends most of its time in."""

from collections.abc import Callable

from keras import ops

from tfrec_core.arrays import Tensor


def products(queries: Tensor, vectors: Tensor, within: str | None = None) -> Tensor:
    """`[..., n]`: the dot product of each query `[..., dim]` with each vector `[n, dim]`.

    Args:
        within: a dtype to multiply in. The result is then float32.
    """
    if within:
        return ops.cast(products(ops.cast(queries, within), ops.cast(vectors, within)), "float32")
    count, dim = vectors.shape
    # Reshaping also reads a variable, which a custom gradient cannot take.
    flat = _products(ops.reshape(queries, (-1, dim)), ops.reshape(vectors, (count, dim)))
    return flat if len(queries.shape) == 2 else ops.reshape(flat, (*ops.shape(queries)[:-1], count))


@ops.custom_gradient
def _products(queries: Tensor, vectors: Tensor) -> tuple[Tensor, Callable[..., object]]:
    def gradient(upstream: Tensor) -> tuple[Tensor, Tensor]:
        # On a CPU, XLA's product is 2 to 5 times slower when its left side is transposed. The two
        # flips cancel, but they make XLA transpose the small matrix beforehand.
        flipped = ops.matmul(ops.flip(ops.transpose(queries), 0), upstream)
        return ops.matmul(upstream, vectors), ops.transpose(ops.flip(flipped, 0))

    return ops.matmul(queries, ops.transpose(vectors)), gradient

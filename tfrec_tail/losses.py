"""The paper's loss."""

import keras
from keras import ops

from tfrec_core.arrays import Tensor


@keras.saving.register_keras_serializable("tfrec")
class SummedCrossEntropy(keras.losses.Loss):
    """Equation 7: the binary cross-entropy of every item's softmax probability, summed.

    Call arguments:
        y_true: int `[...]`, the index of the next item.
        y_pred: `[..., items]`, logits.
    """

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        log_probabilities = ops.log_softmax(y_pred)
        is_target = ops.equal(ops.cast(y_true, "int32")[..., None], ops.arange(y_pred.shape[-1]))
        log_misses = ops.log1p(-ops.exp(log_probabilities) * (1 - keras.config.epsilon()))
        return -ops.sum(ops.where(is_target, log_probabilities, log_misses), axis=-1)

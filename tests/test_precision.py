import keras
import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from helpers import clubs_log, random_model, ring_log
from tfrec_cli.models import MODELS
from tfrec_core import Hardware, TfrecError, evaluate
from tfrec_export import export_saved_model
from tfrec_tail import FPMC

NETWORKS = "tailnet tailnet-paper fpmc gru4rec narm stamp repeatnet sr-gnn vae-fb cdae"


@pytest.mark.parametrize("name", NETWORKS.split())
def test_half_precision_gives_nearly_the_same_loss_in_float32(name):
    model = random_model(name)
    batch = next(iter(model.dataset(clubs_log() if MODELS[name].task == "users" else ring_log())))
    exact = model.batch_loss(batch, training=False)
    for precision in ("mixed_bfloat16", "mixed_float16"):
        mixed = Hardware(precision=precision).holding(model)
        with tf.GradientTape() as tape:
            loss = mixed.batch_loss(batch, training=False)
        assert loss.dtype == tf.float32
        assert float(loss) != float(exact)
        assert float(loss) == pytest.approx(float(exact), rel=0.02)
        assert np.isfinite(tf.linalg.global_norm(tape.gradient(loss, mixed.trainable_weights)))
    assert keras.config.dtype_policy().name == "float32"


def learned_in(precision):
    model = FPMC.for_log(log := ring_log(), dim=16, max_length=5, learning_rate=0.05)
    mixed = Hardware(precision=precision).holding(model)
    mixed.fit(log, epochs=6, verbose=0)
    model.become(mixed)
    assert evaluate(model, ring_log(seed=1))["mrr@20"] > 0.9
    return mixed


def test_float16_learns_with_a_scaled_loss():
    assert learned_in("mixed_float16").optimizer.loss_scale_factor > 1


def test_bfloat16_learns_and_exports_plain_float32(tmp_path):
    version = export_saved_model(learned_in("mixed_bfloat16"), tmp_path)
    graph = graph_of(version)
    nodes = [*graph.node, *(node for each in graph.library.function for node in each.node_def)]
    types = {value.type for node in nodes for value in node.attr.values()}
    assert tf.float32.as_datatype_enum in types
    assert not types & {tf.bfloat16.as_datatype_enum, tf.float16.as_datatype_enum}
    assert all("CPU" in node.device for node in nodes if node.device)


def graph_of(version):
    return SavedModel.FromString((version / "saved_model.pb").read_bytes()).meta_graphs[0].graph_def


def test_an_unknown_precision_is_refused():
    with pytest.raises(TfrecError, match=r"no precision 'int8'.*mixed_bfloat16"):
        Hardware(precision="int8")

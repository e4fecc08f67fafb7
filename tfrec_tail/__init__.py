"""Recommenders for anonymous sessions. Importing this lets Keras load their saved models."""

from importlib.util import find_spec

from tfrec_tail.layers.attention import AttentionPooling
from tfrec_tail.layers.encoder import TailNetEncoder
from tfrec_tail.layers.preference import PreferenceMechanism
from tfrec_tail.layers.rectification import Rectification
from tfrec_tail.layers.repeats import RepeatEncoder, RepeatPointer
from tfrec_tail.layers.session_gru import SessionGRU
from tfrec_tail.layers.tail_encoder import TailEncoder
from tfrec_tail.losses import SummedCrossEntropy

if find_spec("tensorflow"):  # The models need it. The parts above run on any Keras back end.
    from tfrec_core.popularity import Popularity
    from tfrec_tail.baselines.bpr_mf import BPRMF
    from tfrec_tail.baselines.fpmc import FPMC
    from tfrec_tail.baselines.gru4rec import GRU4Rec
    from tfrec_tail.baselines.item_knn import ItemKNN
    from tfrec_tail.baselines.narm import NARM
    from tfrec_tail.baselines.repeatnet import RepeatNet
    from tfrec_tail.baselines.s_pop import SessionPopularity
    from tfrec_tail.baselines.sr_gnn import SRGNN
    from tfrec_tail.baselines.stamp import STAMP
    from tfrec_tail.config import PAPER, PROPORTION, WITHOUT_PREFERENCE
    from tfrec_tail.tailnet import TailNet

__all__ = [
    "BPRMF",
    "FPMC",
    "NARM",
    "PAPER",
    "PROPORTION",
    "SRGNN",
    "STAMP",
    "WITHOUT_PREFERENCE",
    "AttentionPooling",
    "GRU4Rec",
    "ItemKNN",
    "Popularity",
    "PreferenceMechanism",
    "Rectification",
    "RepeatEncoder",
    "RepeatNet",
    "RepeatPointer",
    "SessionGRU",
    "SessionPopularity",
    "SummedCrossEntropy",
    "TailEncoder",
    "TailNet",
    "TailNetEncoder",
]

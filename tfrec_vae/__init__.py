"""Recommenders for user histories. Importing this lets Keras load their saved models."""

from importlib.util import find_spec

from tfrec_vae.annealing import KLAnnealing
from tfrec_vae.latent import GaussianLatent
from tfrec_vae.losses import BernoulliLoss, FreeBitsKL, MultinomialLoss

if find_spec("tensorflow"):  # The models need it. The parts above run on any Keras back end.
    from tfrec_core.popularity import Popularity
    from tfrec_vae.config import ANNEALED, FREE_BITS, PLAIN
    from tfrec_vae.dae import CDAE, DAE
    from tfrec_vae.ease import EASE
    from tfrec_vae.features import read_item_features
    from tfrec_vae.slim import CSLIM
    from tfrec_vae.vae import VAE

__all__ = [
    "ANNEALED",
    "CDAE",
    "CSLIM",
    "DAE",
    "EASE",
    "FREE_BITS",
    "PLAIN",
    "VAE",
    "BernoulliLoss",
    "FreeBitsKL",
    "GaussianLatent",
    "KLAnnealing",
    "MultinomialLoss",
    "Popularity",
    "read_item_features",
]

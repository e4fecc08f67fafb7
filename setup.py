"""The distribution. Tool settings are in pyproject.toml."""

from pathlib import Path

from setuptools import find_packages, setup

TFDS = ["tensorflow-datasets>=4.9", "importlib-resources"]  # It imports the second unannounced.
TFRS = ["tensorflow-recommenders>=0.7.7", "tf-keras>=2.22"]  # An older one downgrades TensorFlow.
TUNE = ["optuna>=4"]
TENSORBOARD = ["tensorboard>=2.22"]

setup(
    name="tfrec-tail",
    version="0.7.0",
    description="Long-tail recommenders in Keras 3, from a log to TF Serving",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license_expression="MIT",
    python_requires=">=3.14",
    packages=[*find_packages(include=["tfrec_*"]), "tfrec_export", "tfrec_cli", "tfrec_cli.report"],
    package_dir={
        "tfrec_core": "tfrec_core",
        "tfrec_tail": "tfrec_tail",
        "tfrec_vae": "tfrec_vae",
        "tfrec_export": "export/tfrec_export",
        "tfrec_cli": "tools/tfrec_cli",
    },
    package_data={"": ["py.typed", "*.jinja", "*.css", "*.js"]},
    entry_points={"console_scripts": ["tfrec = tfrec_cli.main:main"]},
    install_requires=[
        "duckdb>=2.0",
        "filelock>=3.13",
        "grpcio>=1.70",
        "jinja2>=3.1",
        "keras>=3.16",
        "numpy>=2.3,<2.6",  # TensorFlow 2.22 fails to import with NumPy 2.6
        "pandas>=2.2",
        "plotly>=6",
        "pydantic>=2.7",
        "python-calamine>=0.12",
        "rich>=14",
        "scipy>=1.17",
        "tensorflow>=2.22",
        "tensorflow-serving-api>=2.21",
        "typer>=0.20",
    ],
    extras_require={
        "gpu": ["tensorflow[and-cuda]>=2.22"],
        "tfds": TFDS,
        "tfrs": TFRS,
        "tune": TUNE,
        "tensorboard": TENSORBOARD,
        "dev": [
            *TFDS,
            *TFRS,
            *TUNE,
            *TENSORBOARD,
            "hypothesis",
            "import-linter",
            "jax",
            "mypy",
            "openpyxl",
            "pandas-stubs",
            "playwright",
            "pytest",
            "pytest-xdist",
            "pyyaml",
            "ruff",
            "scipy-stubs",
            "trustme",
        ],
    },
)

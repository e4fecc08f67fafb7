"""`tfrec compare`, from a checkout."""

import sys

from tfrec_cli.main import main

main(["compare", *sys.argv[1:]])

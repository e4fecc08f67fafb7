"""`tfrec fit`, from a checkout."""

import sys

from tfrec_cli.main import main

main(["fit", *sys.argv[1:]])

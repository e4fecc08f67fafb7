"""`tfrec prepare`, from a checkout."""

import sys

from tfrec_cli.main import main

main(["prepare", *sys.argv[1:]])

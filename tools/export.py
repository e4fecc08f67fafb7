"""`tfrec export`, from a checkout."""

import sys

from tfrec_cli.main import main

main(["export", *sys.argv[1:]])

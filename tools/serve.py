"""`tfrec serve`, from a checkout."""

import sys

from tfrec_cli.main import main

main(["serve", *sys.argv[1:]])

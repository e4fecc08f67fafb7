"""`tfrec recommend`, from a checkout."""

import sys

from tfrec_cli.main import main

main(["recommend", *sys.argv[1:]])

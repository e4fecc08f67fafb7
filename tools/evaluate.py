"""`tfrec evaluate`, from a checkout."""

import sys

from tfrec_cli.main import main

main(["evaluate", *sys.argv[1:]])

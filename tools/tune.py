"""`tfrec tune`, from a checkout."""

import sys

from tfrec_cli.main import main

main(["tune", *sys.argv[1:]])

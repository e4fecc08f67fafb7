"""The baselines of the TailNet paper's Table 1, one a file. POP is in `tfrec_core`."""

"""`report.html`: one offline page for a run, or for a comparison."""

from tfrec_cli.report.comparison import write_comparison_report
from tfrec_cli.report.run import write_run_report

__all__ = ["write_comparison_report", "write_run_report"]

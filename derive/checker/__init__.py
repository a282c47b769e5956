"""Checking hand derivations against what the compiler derives."""

from derive.checker.api import check
from derive.checker.notes import check_file, check_text
from derive.checker.report import Report
from derive.checker.steps import Step, Verdict

__all__ = ["Report", "Step", "Verdict", "check", "check_file", "check_text"]

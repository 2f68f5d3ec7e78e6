"""Run coding-agent CLIs, keep an exact record of each call, and replay, chain and verify it.

Each function starts the `cli-gateway` program that was installed with this package, and returns what it reports.
A call that fails is a result. Only a request that cannot be carried out raises.
"""

from ._calls import REGISTRY, CliSpec, ask, run, run_cli
from ._program import USUAL_LOG_DIR
from ._reading import answer_text, list_logs, read_events, read_output, replay, task_atoms, task_formula, task_outcome
from ._results import Acceptance, ChainResult, Done, GatewayResult, Order, ReportVerification
from ._work import Terms, accept, amend, chain, do, judge, order, verify_report

__version__ = "2.0.0"

DEFAULT_LOG_DIR = USUAL_LOG_DIR
"""The log folder when no `log_dir` is given. `CLI_GATEWAY_LOG_DIR` overrides it, unless you have assigned to it."""

__all__ = [
    "DEFAULT_LOG_DIR",
    "REGISTRY",
    "Acceptance",
    "ChainResult",
    "CliSpec",
    "Done",
    "GatewayResult",
    "Order",
    "ReportVerification",
    "Terms",
    "accept",
    "amend",
    "answer_text",
    "ask",
    "chain",
    "do",
    "judge",
    "list_logs",
    "order",
    "read_events",
    "read_output",
    "replay",
    "run",
    "run_cli",
    "task_atoms",
    "task_formula",
    "task_outcome",
    "verify_report",
]

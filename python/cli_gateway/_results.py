"""What the functions return. The files in `schema/` describe every field."""

import copy
import dataclasses
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class _FromData(Generic[T]):
    """An attribute that shows the key of the same name in a result's `data`."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, result: "GatewayResult | None", owner: type) -> T | None:
        return None if result is None else result.data.get(self._name)


@dataclass
class GatewayResult:
    """One call. The fields are the Python tool's, in its forms; the other attributes come from `data`."""

    command: str
    exit_code: int
    duration_ms: int
    log_path: str
    stdout_tail: str
    stderr_tail: str
    timestamp: str
    pid: int
    success: bool
    state: str = "completed"
    cwd: str | None = None
    truncated: bool = False
    timed_out: bool = False
    env_overrides: dict[str, str] = field(default_factory=dict)

    id = _FromData[str]()
    verdict = _FromData[str]()
    reasons = _FromData[list[str]]()
    failure = _FromData[str]()
    error = _FromData[str]()
    warnings = _FromData[list[str]]()
    answer = _FromData[str]()
    session_id = _FromData[str]()
    model = _FromData[str]()
    usage = _FromData[dict[str, Any]]()
    changes = _FromData[dict[str, Any]]()
    seal = _FromData[str]()

    def __post_init__(self) -> None:
        # These are no fields, since scripts compare, copy and store a result by the Python tool's fields.
        self.data: dict[str, Any] = {}
        """The whole result, as `--json` prints it."""
        self.receipt: str = ""
        """The line that cites this call in a report."""

    @property
    def ok(self) -> bool:
        """The exit code and the CLI's stream both say that it worked. `success` looks only at the exit code."""
        return self.verdict == "ok"

    def to_dict(self) -> dict[str, Any]:
        """The fields, ready for `json.dumps`."""
        return dataclasses.asdict(self)


def result_of(reply: dict[str, Any], cwd: str | None) -> GatewayResult:
    """The program's result in the Python tool's forms. `cwd` is the folder as the caller gave it."""
    data = reply["result"]
    result = GatewayResult(**{field.name: data[field.name] for field in dataclasses.fields(GatewayResult)})
    result.data, result.receipt, result.cwd = data, reply["receipt"], cwd
    # Local time in whole seconds, with no offset.
    result.timestamp = data["timestamp"][:19]
    if data["pid"] is None:
        start = "spawn failed: " if result.state == "spawn_error" else ""
        result.pid, result.stdout_tail = 0, start + (data["error"] or "")
    return result


class _Document:
    """A JSON object of the program's, whose keys are attributes."""

    def __init__(self, data: dict[str, Any]) -> None:
        vars(self).update(data)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{key}={value!r}' for key, value in vars(self).items())})"

    def to_dict(self) -> dict[str, Any]:
        """Every attribute, ready for `json.dumps`."""
        return copy.deepcopy(vars(self))


class ChainResult(_Document):
    """A run of a chain. It is true only if the run succeeded."""

    task: str
    success: bool
    outcome: str
    steps: list[dict[str, Any]]
    formula: str
    duration_ms: int
    usage: dict[str, Any]
    spend: dict[str, Any]
    total_spend: dict[str, Any]
    warnings: list[str]
    error: str | None

    def __bool__(self) -> bool:
        return self.success


class ReportVerification(_Document):
    """A report's claims, held against the record. It is true only if it has a receipt and no claim is false."""

    ok: bool
    receipts: int
    claims: list[dict[str, Any]]
    unchecked: int
    cited: list[dict[str, Any]]
    uncited: list[dict[str, Any]]
    note: str

    def __bool__(self) -> bool:
        return self.ok


class Order(_Document):
    """A sealed work order. Hand `markdown` to the operator, and keep `seal` for `accept`."""

    task: str
    goal: str
    delegates: list[dict[str, Any]]
    scope: list[str]
    protect: list[str]
    checks: list[dict[str, Any]]
    read_only: bool
    setup: list[dict[str, Any]]
    results: list[str]
    tests: list[str]
    known_failures: list[str]
    allow: list[str]
    keep_green: bool
    hidden: str | None
    hidden_checks: list[dict[str, Any]]
    examiner: str | None
    baseline: dict[str, Any] | None
    amendments: list[dict[str, Any]]
    root: str
    folder: str
    origin: str | None
    tree: str
    own_files: dict[str, list[str]]
    warnings: list[str]
    record: dict[str, Any]
    markdown: str
    seal: str


class Acceptance(_Document):
    """A task's work, held against its order. It is true only if it was accepted, and applied if that was asked for."""

    task: str
    accepted: bool
    dry_run: bool
    order: str | None
    root: str | None
    amendments: list[str]
    criteria: list[dict[str, Any]]
    tests: dict[str, Any] | None
    other_runs: list[dict[str, Any]]
    remedy: str | None
    files: list[dict[str, Any]]
    checks: list[dict[str, Any]]
    unreported_files: list[str]
    unchanged_files: list[str]
    warnings: list[str]
    tree: str | None
    applied_to: str | None
    replaced_files: str | None
    branch: str | None
    kept_tree: str | None
    apply_error: str | None
    record: dict[str, Any] | None

    def __bool__(self) -> bool:
        return self.accepted and self.apply_error is None


class Done(_Document):
    """How a piece of work ended. It is true only if that was accepted, and has landed."""

    task: str
    outcome: str
    branch: str | None
    tries: int
    acceptance: dict[str, Any] | None
    usage: dict[str, Any]
    spend: dict[str, Any]
    reason: str | None
    examiners_tests: str | None

    def __bool__(self) -> bool:
        return self.outcome == "accepted" and self.acceptance is not None and self.acceptance["apply_error"] is None

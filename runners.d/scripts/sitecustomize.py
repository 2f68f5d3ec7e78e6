"""cli-gateway puts this on PYTHONPATH in a copy or a worktree, so Python runs it at its start.

It leads imports from the user's tree, where an editable install points, to the copy. In a check it
also writes unittest's results as JUnit XML. It must work on any Python 3, and import little.
"""

import os
import sys
from importlib.machinery import PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

COPY, *ORIGINS = os.environ.get("CLI_GATEWAY_MOVED", "").split("\n")
RESULTS = os.environ.get("CLI_GATEWAY_RESULTS")
IN_A_TEST = "CLI_GATEWAY_IN_A_TEST"


def moved(path: str) -> str:
    for origin in ORIGINS:
        if (os.path.normcase(path) + os.sep).startswith(os.path.normcase(origin) + os.sep):
            return COPY + path[len(origin) :]
    return path


class Finder:
    """Asks the other finders, and moves what they find."""

    @staticmethod
    def find_spec(name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        later = sys.meta_path[sys.meta_path.index(Finder) + 1 :]
        found = (it.find_spec(name, path, target) for it in later if hasattr(it, "find_spec"))
        spec = next(filter(None, found), None)
        if spec and spec.origin and moved(spec.origin) != spec.origin:
            from importlib.util import spec_from_file_location

            if not os.path.exists(moved(spec.origin)):
                raise ModuleNotFoundError("No module named " + repr(name), name=name)
            return spec_from_file_location(name, moved(spec.origin))
        if spec and name == "unittest.runner" and RESULTS:
            watch_loading(spec.loader)
        return spec


def watch_loading(loader: "Any") -> None:
    load = loader.exec_module

    def load_and_watch(module: "Any") -> None:
        load(module)
        watch_runs(module.TextTestRunner, module.TextTestResult)

    loader.exec_module = load_and_watch


def watch_runs(runner: "Any", results: "Any") -> None:
    run, start = runner.run, results.startTest

    def start_and_note(self: "Any", test: "Any") -> None:
        vars(self).setdefault("cli_gateway_started", []).append(describe(test))
        start(self, test)

    def run_and_report(self: "Any", suite: "Any") -> "Any":
        if is_in_a_test():
            return run(self, suite)
        os.environ[IN_A_TEST] = "1"
        try:
            result = run(self, suite)
        finally:
            os.environ.pop(IN_A_TEST, None)
        report(result)
        return result

    runner.run, results.startTest = run_and_report, start_and_note


def is_in_a_test() -> bool:
    """A test may run tests of its own, whose failures are none of the project's."""
    return IN_A_TEST in os.environ or "PYTEST_CURRENT_TEST" in os.environ


def describe(test: "Any") -> "tuple[str, str]":
    """Its file, if that is known, and its name there. A file that did not load has no name."""
    test = getattr(test, "test_case", test)
    module, name = type(test).__module__, test.id()
    if module == "unittest.loader":
        return test._testMethodName.replace(".", "/") + ".py", ""
    file = getattr(sys.modules.get(module), "__file__", None)
    if not file or not name.startswith(module + "."):
        return "", name
    return os.path.abspath(file), name[len(module) + 1 :].replace(".", "::")


def report(result: "Any") -> None:
    from tempfile import mkstemp
    from xml.sax.saxutils import quoteattr

    failed = [test for test, _ in result.failures + result.errors] + result.unexpectedSuccesses
    marks = {describe(test): "<skipped/>" for test, _ in result.skipped + result.expectedFailures}
    marks.update((describe(test), "<failure/>") for test in failed)
    started = vars(result).get("cli_gateway_started", [])
    with open(mkstemp(".xml", dir=RESULTS)[0], "w", encoding="utf-8", errors="replace") as out:
        out.write("<testsuite>")
        for case in started + list(set(marks) - set(started)):
            out.write("<testcase file=" + quoteattr(case[0]) + " name=" + quoteattr(case[1]) + ">")
            out.write(marks.get(case, "") + "</testcase>\n")
        out.write("</testsuite>")


def run_the_next_one() -> None:
    """This file hides any other of its name."""
    here = os.path.dirname(__file__)
    spec = PathFinder.find_spec("sitecustomize", [folder for folder in sys.path if folder != here])
    if spec and spec.loader:
        from importlib.util import module_from_spec

        spec.loader.exec_module(module_from_spec(spec))


sys.path[:] = map(moved, sys.path)
sys.meta_path.insert(0, Finder)
if RESULTS and not is_in_a_test():
    os.environ["CLI_GATEWAY_PYTHON"] = str(os.getpid())
run_the_next_one()

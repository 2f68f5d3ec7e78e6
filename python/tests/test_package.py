"""The package as it is installed: its `main`, its program, its version and its examples."""

import os
import re
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest

import cli_gateway
from cli_gateway.__main__ import main


def test_main_prints_the_summary_line_and_the_tails(python, capsys):
    assert main(["run", "--", *python("import sys; sys.stdout.write('o'); sys.stderr.write('e'); sys.exit(3)")]) == 3
    out, err = capsys.readouterr()
    assert re.fullmatch(rf"exit=3 duration=\d+ms log={re.escape(str(cli_gateway.list_logs()[0]))}\no", out)
    assert err == "e"


def test_main_gives_the_reason_when_nothing_started(capsys):
    assert main(["run", "--", "no-such-program"]) == 127
    assert capsys.readouterr().out.splitlines()[1].startswith("command not found: ")


@pytest.mark.skipif(os.name != "posix", reason="Windows has no signals")
def test_main_returns_minus_the_signal(python):
    assert main(["run", "--", *python("import os; os.kill(os.getpid(), 9)")]) == -9


@pytest.mark.parametrize("argv", [["run", "--timeout", "0", "--", "git"], ["replay", "nowhere"]])
def test_main_returns_2_for_a_bad_value(argv, capsys):
    assert main(argv) == 2
    assert capsys.readouterr().err


@pytest.mark.parametrize(("argv", "status"), [([], 2), (["run"], 2), (["--version"], 0), (["run", "--help"], 0)])
def test_main_exits_as_argparse_does(argv, status):
    with pytest.raises(SystemExit) as ending:
        main(argv)
    assert ending.value.code == status


def test_the_module_runs_as_a_program_with_our_stdin(python):
    line = [sys.executable, "-m", "cli_gateway", "run", "--", *python("print(input(), end='')")]
    assert subprocess.run(line, input=b"piped\n", capture_output=True, check=True).stdout.endswith(b".log\npiped")


def test_the_package_finds_its_own_program_without_a_path(python):
    code = "import sys, cli_gateway; sys.exit(cli_gateway.run([sys.executable, '-c', 'exit(7)']).exit_code)"
    assert subprocess.run(python(code), env={**os.environ, "PATH": ""}, check=False).returncode == 7


def test_the_wheel_upgrades_the_python_tool_and_needs_nothing():
    assert metadata.version("ai-cli-gateway") == cli_gateway.__version__
    assert int(cli_gateway.__version__.partition(".")[0]) > 1
    assert not metadata.requires("ai-cli-gateway")
    assert Path(cli_gateway.__file__).with_name("py.typed").is_file()


def examples(page):
    return re.findall(r"^```python\n(.*?)^```$", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def test_the_readmes_example_runs(checkout, python):
    [example] = examples(checkout / "README.md")
    printed = subprocess.run(python(example), capture_output=True, check=True).stdout.decode()
    assert printed.startswith("0 git version") and "--- STDOUT ---" in printed and printed.split()[-1] == "True"


@pytest.mark.usefixtures("repository")
def test_the_manuals_examples_run_with_a_stand_in_for_the_agent(checkout, python, agent):
    Path("review.toml").write_text('[[step]]\nid = "a"\ncli = "helper"\nprompt = "{{ vars.base }}"')
    script = "\n".join(examples(checkout / "docs/reference/python.md"))
    for real, stand_in in [
        ('"codex"', repr(agent)),
        ("cargo test auth", "git status"),
        ("Fix the login.", "write a.txt"),
    ]:
        assert real in script
        script = script.replace(real, stand_in)
    script = re.sub(r', access="\w+"', "", script).replace("src/auth/**", "a.txt")
    printed = subprocess.run(python(script), capture_output=True, check=True).stdout.decode()
    assert printed.split()[-1] == "accepted"


@pytest.mark.skipif(os.name != "posix", reason="the guides need a POSIX shell")
def test_the_guide_runs(checkout):
    def blocks(name, language):
        text = (checkout / "docs/guides" / name).read_text(encoding="utf-8")
        return "".join(re.findall(rf"^```{language}\n(.*?)^```$", text, re.MULTILINE | re.DOTALL))

    save = f"cat > ../delegate.py <<'END'\n{blocks('python.md', 'python')}END\n"
    script = blocks("practice.md", "sh") + save + blocks("python.md", "sh")
    variables = {**os.environ, "PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin"}
    printed = subprocess.run(["sh", "-ec", script], env=variables, stdout=subprocess.PIPE, text=True, check=True).stdout
    assert [line for line in printed.splitlines() if line][-5:] == blocks("python.md", "text").splitlines()

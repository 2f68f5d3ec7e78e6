#!/usr/bin/env python3
"""Measures masking: secrets missed, ordinary lines changed, and the cost of split secrets.

Usage: measure-masking.py GATEWAY FOLDER...

The folders hold ordinary source code and JSON. The changed lines go to stderr. It needs Linux and GNU time.
"""

import json
import os
import random
import string
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

ALNUM = string.ascii_letters + string.digits
HEX = "0123456789abcdef"
TOKENS = [
    ("sk-ant-api03-", ALNUM, 95), ("ghp_", ALNUM, 36), ("glpat-", ALNUM, 20), ("glrt-", ALNUM, 20),
    ("AKIA", string.ascii_uppercase, 16), ("AIza", ALNUM, 35), ("hf_", ALNUM, 34), ("npm_", ALNUM, 36),
    ("pplx-", ALNUM, 48), ("shpat_", HEX, 32), ("lin_api_", ALNUM, 40), ("sk_live_", ALNUM, 24),
]  # fmt: skip
PASSWORD_NAMES = ["password", "DB_PASS", "PGPASSWORD", "db.passwd", "adminPassword"]
KEY_NAMES = ["TOKEN", "accessToken", "api_key", "client_secret", "AWS_SECRET_ACCESS_KEY", "x-api-key"]
SETTINGS = ["{}={}", "{}: {}", "{}   = {}", '{{"{}":"{}"}}', "{} = '{}'", "run --{}={} now"]
DISGUISES: dict[str, Callable[[str, str], str]] = {
    "plain": lambda line, _: line,
    "coloured": lambda line, secret: line.replace(secret, f"\x1b[32m{secret}\x1b[0m"),
    "in JSON": lambda line, _: json.dumps({"text": f"one\n{line}\ntwo"}),
    "in JSON twice": lambda line, _: json.dumps({"raw": json.dumps({"text": line})}),
}
BYTES_OF_EACH_KIND = 3_000_000
SEED = int(os.environ.get("SEED", "8"))


class Gateway:
    def __init__(self, program: str, home: Path) -> None:
        self.program, self.home = program, home
        self.env = {"HOME": str(home), "PATH": f"{home}:{os.defpath}", "CLI_GATEWAY_LOG_DIR": str(home / "logs")}

    def run(self, *args: str, wrapper: tuple[str, ...] = ()) -> subprocess.CompletedProcess[bytes]:
        command = [*wrapper, self.program, *args]
        return subprocess.run(command, env=self.env, cwd=self.home, input=b"", capture_output=True, check=False)

    def mask(self, lines: list[str]) -> list[str]:
        (self.home / "text").write_text("\n".join(lines))
        self.run("run", "--quiet", "cat", "text").check_returncode()
        return self.run("replay", "last", "--stdout", "--redact").stdout.decode().split("\n")


def seeded_secret(rng: random.Random, kind: str) -> tuple[str, str]:
    """Gives a line, and the secret in it."""
    if kind == "token":
        prefix, alphabet, length = rng.choice(TOKENS)
        secret = prefix + "".join(rng.choices(alphabet, k=length))
        return f"using {secret} now", secret
    if kind == "password":
        names, secret = PASSWORD_NAMES, "".join(rng.choices(ALNUM + "!@#$%^&*", k=rng.randint(8, 20)))
    else:
        names, secret = KEY_NAMES, "".join(rng.choices(rng.choice([HEX, ALNUM, ALNUM + "+/"]), k=rng.randint(20, 40)))
    return rng.choice(SETTINGS).format(rng.choice(names), secret), secret


def missed(gateway: Gateway) -> None:
    rng = random.Random(SEED)
    for kind in ["token", "key", "password"]:
        cases = [(name, *seeded_secret(rng, kind)) for name in DISGUISES for _ in range(250)]
        masked = gateway.mask([DISGUISES[name](line, secret) for name, line, secret in cases])
        misses: Counter[str] = Counter()
        for (name, _, secret), shown in zip(cases, masked, strict=True):
            if any(secret[at : at + 4] in shown for at in range(len(secret) - 3)):
                misses[name] += 1
                print(f"missed: {shown!r}", file=sys.stderr)
        print(f"{kind}: {misses.total()} of {len(cases)} missed {dict(misses)}")


def changed(gateway: Gateway, folders: list[str]) -> None:
    files = sorted(Path(top, name) for folder in folders for top, _, names in os.walk(folder) for name in names)
    random.Random(SEED).shuffle(files)
    for suffix in [".rs", ".js", ".ts", ".json"]:
        lines: list[str] = []
        size = 0
        for file in (file for file in files if file.suffix == suffix and file.is_file()):
            if size < BYTES_OF_EACH_KIND and file.stat().st_size < 100_000:
                text = file.read_text(errors="replace")
                # A key is rightly masked, and its lines become one.
                if "PRIVATE KEY" not in text:
                    lines += text.split("\n")
                    size += len(text)
        different = [(old, new) for old, new in zip(lines, gateway.mask(lines), strict=True) if old != new]
        for old, new in different:
            at = max(new.find("[REDACTED]") - 50, 0)
            print(f"changed: {old[at : at + 110]!r}", file=sys.stderr)
        print(f"{suffix}: {len(different)} of {len(lines)} lines changed, in {size / 1e6:.1f} MB")


def split(gateway: Gateway, count: int) -> None:
    rng = random.Random(SEED)
    text = "".join(f"key sk-{''.join(rng.choices(ALNUM, k=40))} and " for _ in range(count))
    pieces = (text[at : at + 8] for at in range(0, len(text), 8))
    deltas = (json.dumps({"type": "message", "role": "assistant", "content": piece, "delta": True}) for piece in pieces)
    (gateway.home / "deltas").write_text("\n".join(deltas) + "\n")
    (gateway.home / "gemini").write_text("#!/bin/sh\ncat deltas\n")
    (gateway.home / "gemini").chmod(0o700)
    gateway.run("ask", "gemini", "hi")
    timed = gateway.run("replay", "last", "--redact", wrapper=("/usr/bin/time", "-f", "%U s, %M KiB"))
    print(f"{count} split secrets:", "; ".join(timed.stderr.decode().splitlines()))


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        gateway = Gateway(os.path.abspath(sys.argv[1]), Path(home))
        missed(gateway)
        changed(gateway, sys.argv[2:])
        split(gateway, 1000)


if __name__ == "__main__":
    main()

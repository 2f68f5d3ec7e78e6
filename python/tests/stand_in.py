"""An agent CLI for the tests. It repeats its prompt, unless that is `fail` or `args`, or says `write FILE`."""

import json
import re
import sys
from pathlib import Path

prompt = sys.stdin.buffer.read().decode()
for name in re.findall(r"write (\S+\.txt)", prompt):
    Path(name).write_text("work\n")
print(json.dumps({"type": "say", "text": " ".join(sys.argv[1:]) if prompt == "args" else prompt}))
print(json.dumps({"type": "done", "ok": prompt != "fail", "why": "no credit"}))

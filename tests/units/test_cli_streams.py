import subprocess
import sys


def test_cli_streams():
    script = """
from hiersim_nb.cli._streams import os, safe_streams, sys
with safe_streams():
    os.close(2)
    print("a message", file=sys.stderr)
    print("the result", flush=True)
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed == "the result\n"

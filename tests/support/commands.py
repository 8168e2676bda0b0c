"""Running the command line."""

import io
import os
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout

import pytest

from jobs.cli import run
from support.servers import CHECKOUT


def nightfuse(*arguments):
    """Run the command in this process."""
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as stop:
        run([str(argument) for argument in arguments])
    return subprocess.CompletedProcess(
        arguments, stop.value.code or 0, out.getvalue(), err.getvalue()
    )


def execute(*command, cwd=CHECKOUT, **environment):
    """Run a program in a process of its own."""
    return subprocess.run(
        [
            sys.executable if part == "python" and not n else str(part)
            for n, part in enumerate(command)
        ],
        cwd=cwd,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=600,
    )


def assert_refused(result, *fragments):
    """Exit code 2, with one line that holds the fragments."""
    assert result.returncode == 2, result.stdout + result.stderr
    [line] = result.stderr.splitlines()
    for fragment in fragments:
        assert str(fragment) in line

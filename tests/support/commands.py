"""Run the installed commands as a user does."""

import json
import os
import subprocess
import sys
from pathlib import Path


def command_line(name, *arguments):
    return [str(Path(sys.executable).with_name(name)), *map(str, arguments)]


def start(name, *arguments, env=None):
    return subprocess.Popen(
        command_line(name, *arguments),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | (env or {}),
    )


def run(name, *arguments, env=None):
    return subprocess.run(
        command_line(name, *arguments),
        capture_output=True,
        text=True,
        env=os.environ | (env or {}),
        timeout=300,
    )


def messages_of(result):
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


def assert_refused(result, *words):
    assert result.returncode == 2, result.stderr
    assert not result.stdout
    assert "Traceback" not in result.stderr
    assert result.stderr.count("error: ") == 1
    for word in words:
        assert str(word) in result.stderr

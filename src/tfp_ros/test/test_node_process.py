import os
import pty
import signal
import subprocess
import sys
import termios
import tty

import pytest

from tfp_ros.keys import Keys

NODE = """
import rclpy
from tfp_ros.process import run_node
def body(node, spinner):
    print("up", flush=True)
    spinner.until_interrupted()
    print("braked", spinner.signals[0])
    return 0
raise SystemExit(run_node(lambda: rclpy.create_node("quiet"), body, events=True))
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTSTP, signal.SIGQUIT])
def test_every_terminal_signal_lets_a_node_finish(number):
    with subprocess.Popen([sys.executable, "-c", NODE], stdout=subprocess.PIPE, text=True) as node:
        try:
            assert node.stdout.readline() == "up\n"
            node.send_signal(number)
            assert node.communicate(timeout=60)[0] == f"braked {number:d}\n"
        finally:
            node.kill()
    assert node.returncode == 0


def test_keys_are_named_and_the_terminal_is_given_back():
    terminal, device = pty.openpty()
    before = termios.tcgetattr(device)
    keys = Keys(os.ttyname(device))
    pressed = []
    assert not termios.tcgetattr(device)[tty.IFLAG] & termios.IXON
    os.write(terminal, b"a \x1b[D\n")
    while "enter" not in pressed:
        pressed += keys.read()
    assert pressed == ["a", "space", "left", "enter"]
    keys.close()
    assert termios.tcgetattr(device) == before
    os.close(terminal)
    os.close(device)

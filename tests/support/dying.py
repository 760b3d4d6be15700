"""`python dying.py N ARGUMENT...` runs shiftgear, and is killed at its Nth step of writing."""

import os
import signal
import sys

from shiftgear.__main__ import main

steps_left = int(sys.argv.pop(1))


def step():
    global steps_left
    if (steps_left := steps_left - 1) == 0:
        os.kill(os.getpid(), signal.SIGKILL)


def on_event(event, arguments):
    writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if writes or event in ("os.rename", "os.remove"):
        step()


def on_call(frame, event, function):
    in_a_file = event == "c_call" and function.__name__ in ("writelines", "fsync")
    if in_a_file or (event == "return" and frame.f_code.co_name in ("insert", "write_blocking")):
        step()


sys.dont_write_bytecode = True
sys.addaudithook(on_event)
sys.setprofile(on_call)
main()

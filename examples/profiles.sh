#!/bin/sh
# Uses your work key in one folder, and your own everywhere else:  profiles.sh ~/work
# First run `shiftgear keys add openai work` and `shiftgear keys add openai home`.
set -eu

shiftgear profile add work openai/work
shiftgear profile add personal openai/home
shiftgear profile use personal
cd "$1"
shiftgear profile use work --here

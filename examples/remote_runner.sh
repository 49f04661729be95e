#!/bin/sh
# A runner for a board behind ssh or adb. It copies poolfix's folder there, runs COMMAND with the
# copy as its last argument, and brings the outputs back. poolfix adds FOLDER.
#
#     remote_runner.sh (ssh HOST | adb SERIAL) COMMAND FOLDER
#
#     poolfix fix model.onnx -o fixed.onnx --runner "remote_runner.sh ssh board 'python3 run_kit.py'"
#
# COMMAND is a runner itself: the run_kit.py of `poolfix probe` is one to adapt. ssh cannot ask for
# a password here, so use a key. A timeout ends only this side; put `timeout 60` before a COMMAND
# that may hang.
set -eu

case $#:${1:-} in
4:ssh | 4:adb) way=$1 board=$2 command=$3 folder=$4 ;;
*)
    echo "usage: $0 (ssh HOST | adb SERIAL) COMMAND FOLDER" >&2
    exit 2
    ;;
esac

on_board() {
    case $way in
    ssh) ssh -o BatchMode=yes -- "$board" "$1" ;;
    adb) adb -s "$board" shell -T "$1" ;; # without a terminal, bytes and the status pass unchanged
    esac
}

# Not in the folder, which tar is reading.
outputs=$(mktemp)
trap 'rm -f "$outputs"' EXIT

# One connection carries the model there and the outputs back, so all printing goes to stderr.
tar -C "$folder" -cf - . | on_board "
    there=\$(mktemp -d) || exit
    trap 'rm -rf \"\$there\"' EXIT
    tar -C \"\$there\" -xf - &&
        { $command \"\$there\"; } >&2 &&
        cd \"\$there\" &&
        tar -cf - output_*.npy" >"$outputs"
tar -C "$folder" -xf "$outputs"

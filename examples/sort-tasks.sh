#!/bin/sh
# Sorts tasks, one a line, by how much model they need:  sort-tasks.sh < todo.txt
set -u

while IFS= read -r task; do
    [ -n "$task" ] || continue
    shiftgear judge --judge builtin --is smart -- "$task"
    case $? in
        0) printf 'hard\t%s\n' "$task" ;;
        1) printf 'easy\t%s\n' "$task" ;;
        *) exit 2 ;;
    esac
done

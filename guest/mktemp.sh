#!/bin/sh
# Comes first on PATH on macOS, whose mktemp ignores TMPDIR unless it is given a template.
real=/usr/bin/mktemp prefix=tmp flags=-
while getopts :dqut: flag; do
  case $flag in
    t) prefix=$OPTARG ;;
    [dqu]) flags=$flags$flag ;;
    *) exec "$real" "$@" ;;
  esac
done
[ "$OPTIND" -gt $# ] || exec "$real" "$@"
[ "$flags" != - ] || flags=--
exec "$real" "$flags" "$TMPDIR/$prefix.XXXXXXXXXX"

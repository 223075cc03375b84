#!/bin/sh
# Usage: progress.sh LABEL COMMAND...
# Runs a command that prints little, and says every PROGRESS_SECONDS that it is still at work.
label=$1
shift
echo "$label..."
(
	seconds=0
	while sleep 1 >/dev/null 2>&1 && kill -0 $$ 2>/dev/null; do
		seconds=$((seconds + 1))
		if [ $((seconds % ${PROGRESS_SECONDS:-10})) -eq 0 ]; then
			echo "  still at work after ${seconds}s"
		fi
	done
) &
"$@"
code=$?
kill $! 2>/dev/null
exit $code

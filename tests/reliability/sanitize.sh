#!/usr/bin/env bash
# Runs the reduced GPU suite under each of compute-sanitizer's tools, or those named, on every core.
# It fails if a test does or a tool finds anything. Logs go to $LOGS.
set -euo pipefail
cd "$(dirname "$0")/../.."
export PYTHON=${PYTHON:-.venv/bin/python} LOGS=${LOGS:-build/sanitize} BATCHLA_REQUIRE_GPU=1
(($#)) || set -- racecheck memcheck initcheck synccheck
shards=$(env -u OMP_NUM_THREADS nproc)

mkdir -p "$LOGS"
rm -f "$LOGS"/tests.* "$LOGS"/*check.*.log
"$PYTHON" -m pytest -q --collect-only -m 'gpu and sanitize' tests/conformance | grep :: >"$LOGS/tests.all"
split -e -d -n "r/$shards" "$LOGS/tests.all" "$LOGS/tests."

# A process of its own for each shard, so that the exit status is the tool's own verdict on it.
shard() {
  local log="$LOGS/$1.$2.log" tests status=0
  mapfile -t tests <"$LOGS/tests.$2"
  # These run the blocked LU dozens of times, and racecheck takes seconds over each. Others run it once.
  local repeats='(every_layout or every_path) and complex128-128 or (every_ or nonfinite or accuracy) and -225'
  [ "$1" != racecheck ] || tests+=(-k "not ($repeats)")
  timeout "${SHARD_SECONDS:-600}" compute-sanitizer --tool "$1" --error-exitcode 1 \
    "$PYTHON" -m pytest -q -p no:cacheprovider "${tests[@]}" >"$log" 2>&1 || status=1
  echo "$([ $status = 0 ] && echo ok || echo FAILED) $log: $(tail -n 2 "$log" | tr '\n' ' ')"
  return $status
}
export -f shard

for tool; do
  for file in "$LOGS"/tests.[0-9]*; do echo "$tool ${file##*.}"; done
done | xargs -P "$shards" -L 1 bash -c 'shard "$@"' -

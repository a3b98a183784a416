#!/bin/sh
# Plans, applies and audits one lock through command files, going by exit codes and JSON alone.
#
#   unattended.sh LOCK FOLDER [PLAN FLAG]...
#
# The context must be pinned, and jq installed. FOLDER gets the command files, their inputs and the evidence.
# After an interruption, run it again with the same FOLDER: each step repeats its answer or resumes.
set -eu

[ $# -ge 2 ] || { echo "usage: unattended.sh LOCK FOLDER [PLAN FLAG]..." >&2; exit 2; }
lock=$1 folder=$2
shift 2
ceremony=$(command -v kubectl-ceremony) || { echo "kubectl-ceremony is not on PATH" >&2; exit 2; }

# Leaves the program's one JSON document in $result, or ends the script with the program's exit code.
attempt() {
  status=0
  result=$("$@") || status=$?
  case $status in
    0) return ;;
    1) meaning="the evidence is not sound" ;;
    2 | 3) meaning="refused, and the cluster is untouched" ;;
    4) meaning="failed, and the receipt is in $folder" ;;
    *) meaning="unfinished: run this again to resume" ;;
  esac
  echo "$meaning ($(field .error.code))"
  exit "$status"
}

field() { printf '%s\n' "$result" | jq -r "$1"; }

# Emits the command file NAME unless it is there, and runs it with no environment at all.
step() {
  file=$folder/$1.command
  shift
  [ -e "$file" ] || attempt "$ceremony" "$@" --emit-command "$file" -o json
  attempt env -i "$ceremony" run --command-file "$file"
}

# A command file that is there is run again, so it has to be about this very lock.
digest=$(sha256sum <"$lock") || exit 2
if [ -e "$folder/plan.command" ] && ! grep -q "sha256:${digest%% *}" "$folder/plan.command"; then
  echo "$folder is that of another lock: use a new folder" >&2
  exit 2
fi

step plan plan "$lock" --out "$folder/plan.json" "$@"
if [ "$(field .nothingToDo)" = true ]; then
  echo "nothing to do"
  exit 0
fi
field '.summary | "planned: \(.create) to create, \(.update) to update, \(.retire) to retire"'

step apply apply "$folder/plan.json" --lock "$lock" --receipt "$folder/receipt.json"
field '"\(.outcome): generation \(.generation)"'

step audit audit "$folder/receipt.json" --apply-command "$folder/apply.command"
field '"audited: \(.receipts[0].digest)"'

# shellcheck shell=bash
# The cache of fetched programs, outside the checkout.

fail() { echo "${0##*/}: $*" >&2; exit 1; }

conda_client() { command -v micromamba || command -v mamba || command -v conda; }

# cached NAME COMMAND...: prints the entry's bin folder, after running `COMMAND... FOLDER` to make FOLDER/bin if need be.
# A conda environment cannot be moved, so an entry is a link, made only once its folder is complete.
cached() {
  local cache=${XDG_CACHE_HOME:-$HOME/.cache}/kubectl-ceremony
  local entry=$cache/$1
  if [ ! -d "$entry/bin" ]; then
    mkdir -p "$cache"
    if [ -L "$entry" ] && [ ! -d "$entry/bin" ]; then rm -f "$entry"; fi
    unfinished=$(mktemp -d "$entry.XXXXXX")
    trap 'rm -rf "$unfinished"' EXIT
    "${@:2}" "$unfinished/root" >&2
    [ -d "$unfinished/root/bin" ] || fail "$1 holds no programs"
    # If another run got there first, its copy stands and ours goes.
    if ln -sn "$unfinished/root" "$entry" 2>/dev/null; then trap - EXIT; fi
  fi
  (cd "$entry/bin" && pwd -P)
}

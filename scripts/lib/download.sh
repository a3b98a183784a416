# shellcheck shell=bash
# Downloads from a project's own releases, for machines without a conda client. Needs cache.sh.

architecture() { uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/'; }

# fetch URL FILE
fetch() { curl -fsSL --retry 3 --connect-timeout 30 -o "$2" "$1" || fail "could not download $1"; }

# verify FILE SHA256
verify() {
  local file=$1 expected=$2 actual
  actual=$(sha256sum <"$file" | cut -c1-64)
  [ "$actual" = "$expected" ] || fail "checksum mismatch for ${file##*/}: published '$expected', downloaded '$actual'"
}

# fetch_listed URL NAME SUMS FOLDER: fetches URL/NAME into FOLDER, and holds it to its line in URL/SUMS.
fetch_listed() {
  local url=$1 name=$2 sums=$3 folder=$4
  fetch "$url/$sums" "$folder/$sums"
  fetch "$url/$name" "$folder/$name"
  verify "$folder/$name" "$(grep "[ *]$name\$" "$folder/$sums" | cut -c1-64)"
  rm "$folder/$sums"
}

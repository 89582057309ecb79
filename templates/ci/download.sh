# Puts gen into $GEN_ROOT/bin, if the repository $GEN_URL has a release $GEN_VERSION with an archive for this machine.
# A server in trouble, or an archive with another SHA-256 than the release lists, fails the job.
case "$(uname -s) $(uname -m)" in
  'Linux x86_64') target=x86_64-unknown-linux-musl ;;
  'Linux aarch64') target=aarch64-unknown-linux-musl ;;
  'Darwin x86_64') target=x86_64-apple-darwin ;;
  'Darwin arm64') target=aarch64-apple-darwin ;;
  *) target=other ;;
esac
release=${GEN_URL%/}
release=${release%.git}/releases/download/$GEN_VERSION
archive=gen-$target.tar.gz downloads=$(mktemp -d) code=404 listed=''
download() {
  curl --silent --show-error --location --proto-redir "=https,${GEN_URL%%:*}" --retry 3 --max-time 300 \
    --output "$downloads/$1" --write-out '%{http_code}' "$release/$1"
}
case "$GEN_URL" in http://* | https://*) code=$(download SHA256SUMS) ;; esac
case "$code" in
  200) listed=$(awk -v name="$archive" '$2 == name { print $1 }' "$downloads/SHA256SUMS") ;;
  401 | 403 | 404) ;;
  *) echo "error: $release/SHA256SUMS answers with status $code; run the job again" >&2 && exit 1 ;;
esac
if [ -n "$listed" ]; then
  code=$(download "$archive")
  [ "$code" = 200 ] || { echo "error: $release/$archive answers with status $code" >&2 && exit 1; }
  actual=$(if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi <"$downloads/$archive")
  [ "${actual%% *}" = "$listed" ] || { echo "error: $release/$archive has another SHA-256 than the release lists" >&2 && exit 1; }
  mkdir -p "$GEN_ROOT"
  tar -xzf "$downloads/$archive" -C "$GEN_ROOT" --strip-components 1 "gen-$target/bin/gen"
else
  echo "There is no release archive for this machine, so gen is compiled. That takes some minutes."
fi
rm -r "$downloads"

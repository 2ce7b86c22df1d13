# Debian's Chromium and Firefox, for the page's tests, and tmux, in which the terminal views are tested.
if ! command -v chromium >/dev/null || ! command -v firefox-esr >/dev/null || ! command -v tmux >/dev/null; then
  as_root=()
  [ "$(id -u)" = 0 ] || as_root=(sudo)
  "${as_root[@]}" apt-get -q update
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get -q -y -o DPkg::Lock::Timeout=900 install --no-install-recommends chromium firefox-esr tmux
fi

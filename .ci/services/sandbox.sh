# The sandbox of a plan's commands, what Claude Code's needs besides, and the tools of the projects that are built in it.
if ! command -v bwrap >/dev/null || ! command -v socat >/dev/null || ! command -v cmake >/dev/null; then
  apt-get -o DPkg::Lock::Timeout=900 update -qq
  DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=900 install -qq -y --no-install-recommends \
    bubblewrap socat cmake make gcc libc6-dev
fi
export IAB_TEST_PNPM="${XDG_CACHE_HOME:-$HOME/.cache}/iab-ci/pnpm/node_modules/.bin/pnpm"
[ -x "$IAB_TEST_PNPM" ] || npm install --silent --prefix "${IAB_TEST_PNPM%/node_modules/*}" pnpm@10.28.0

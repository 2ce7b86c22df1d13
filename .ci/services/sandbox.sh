# The sandbox of a plan's commands, what Claude Code's needs besides, and the tools of the projects that are built in it.
if ! command -v bwrap >/dev/null || ! command -v socat >/dev/null || ! command -v cmake >/dev/null; then
  apt-get -o DPkg::Lock::Timeout=900 update -qq
  DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=900 install -qq -y --no-install-recommends \
    bubblewrap socat cmake make gcc libc6-dev
fi

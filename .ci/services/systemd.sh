# The service tests read units with systemd-analyze, and plists and task XML with Python. Nothing is started.
if ! command -v systemd-analyze >/dev/null || ! command -v python3 >/dev/null || ! command -v ps >/dev/null; then
  apt-get -o DPkg::Lock::Timeout=900 update -qq
  DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=900 install -qq -y --no-install-recommends systemd python3 procps
fi

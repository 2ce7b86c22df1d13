# Debian's PgBouncer, unpacked and not installed, since its package would start a service. Exports IAB_TEST_PGBOUNCER.
unpack_pgbouncer() {
  local folder="${XDG_CACHE_HOME:-$HOME/.cache}/iab-ci/pgbouncer" as_root=()
  [ "$(id -u)" = 0 ] || as_root=(sudo)
  export IAB_TEST_PGBOUNCER="$folder/usr/sbin/pgbouncer"
  "$IAB_TEST_PGBOUNCER" --version >/dev/null 2>&1 && return
  "${as_root[@]}" apt-get -o DPkg::Lock::Timeout=900 update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=900 install -qq -y \
    --no-install-recommends $(apt-cache depends pgbouncer | awk '$1 == "Depends:" && $2 ~ /^lib/ { print $2 }')
  mkdir -p "$folder"
  (cd "$folder" && apt-get -qq download pgbouncer && dpkg-deb -x pgbouncer_*.deb . && rm pgbouncer_*.deb)
}
unpack_pgbouncer

# Starts a PostgreSQL server of the tests' own on loopback. Exports IAB_TEST_POSTGRES, a superuser's URL,
# and IAB_TEST_POSTGRES_BIN, with which tests start servers that they may restart.
start_test_postgres() {
  local bin data port=54329 as=()
  bin=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -1)
  if [ ! -x "$bin/initdb" ] && [ "$(id -u)" = 0 ]; then
    # The server refuses to run as root, and its own user cannot enter root's cache.
    apt-get -o DPkg::Lock::Timeout=900 update -qq
    DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=900 install -qq -y postgresql
    bin=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -1)
  elif [ ! -x "$bin/initdb" ]; then
    bin="${XDG_CACHE_HOME:-$HOME/.cache}/iab-ci/postgres/bin"
    [ -x "$bin/initdb" ] || micromamba create -q -y -p "${bin%/bin}" -c conda-forge postgresql
  fi
  [ "$(id -u)" != 0 ] || as=(runuser -u nobody --)
  data="${TMPDIR:-/tmp}/iab-test-postgres-$(id -u)"
  (
    cd /
    [ -e "$data/PG_VERSION" ] || "${as[@]}" "$bin/initdb" -D "$data" -U iab -A trust -E UTF8 --locale=C -N
    "${as[@]}" "$bin/pg_ctl" -D "$data" status || "${as[@]}" "$bin/pg_ctl" -D "$data" -l "$data/log" -w start \
      -o "-p $port -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c max_connections=300 ${CI:+-c fsync=off}"
  ) >/dev/null
  export IAB_TEST_POSTGRES="postgres://iab@127.0.0.1:$port/postgres" IAB_TEST_POSTGRES_BIN="$bin"
}
start_test_postgres

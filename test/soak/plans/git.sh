#!/bin/sh
# Stands first on the PATH, so that the soak hears of each git in time to strike it.
case "$*" in
  *"update-ref -m iab refs/heads/"*) place=branch ;;
  *update-ref*) place=ref ;;
  *) place=git ;;
esac
echo "$place $$ $PPID" > "$SOAK/starts"
exec "$REAL_GIT" "$@"

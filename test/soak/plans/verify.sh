# The plans' `verify`. SOAK is unset when the soak runs it again at the end. Git does not ignore its report.
[ -z "$SOAK" ] || { echo "verify $$ $PPID" > "$SOAK/starts"; sleep 0.02; }
echo ran > report.out
fail() { echo "FAILED: $1"; exit 1; }
[ -e local/skip-tests ] && exit 0
[ -s deps/library ] || fail "setup has not run"
for file in tasks/*/slow; do [ -e "$file" ] && { [ -z "$SOAK" ] || sleep 600; fail "$file"; }; done
for file in tasks/*/broken; do [ -e "$file" ] && fail "$file"; done
# Two tasks that each take the port pass alone and fail together.
set -- tasks/*/port
[ $# = 1 ] || fail "the port is taken twice: $*"

# The plans' `verify`. SOAK is unset when the soak runs it again at the end. Git does not ignore its report.
[ -z "$SOAK" ] || { echo "verify $$ $PPID" > "$SOAK/starts"; sleep 0.02; }
note() { [ -z "$SOAK" ] || echo "given ${IAB_TASK_ID:-$IAB_PLAN} verify - $1" >> "$SOAK/diary"; }
[ -z "$STRIPE_KEY" ] || note "a secret in the environment"
[ "$CI" = true ] || note "an environment without CI"
echo ran > report.out
for folder in tasks/*/; do [ ! -d "$folder" ] || echo ran > "$folder/page-404.html"; done
# It is a formatter too.
for file in $(grep -ls '^untidy ' tasks/*/style); do
  mkdir -p local && sed 's/^untidy //' "$file" > local/tidy && mv local/tidy "$file"
done
fail() { echo "FAILED: $1"; exit 1; }
[ -e local/skip-tests ] && exit 0
[ -s deps/library ] || fail "setup has not run"
for file in tasks/*/slow; do [ -e "$file" ] && { [ -z "$SOAK" ] || sleep 600; fail "$file"; }; done
for file in tasks/*/broken; do [ -e "$file" ] && fail "$file"; done
for file in tasks/*/noisy; do [ -e "$file" ] && fail "$file with $(cat .env)"; done
# Two tasks that each take the port pass alone and fail together.
set -- tasks/*/port
[ $# = 1 ] || fail "the port is taken twice: $*"

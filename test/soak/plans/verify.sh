# The plans' `verify`. SOAK is unset when the soak runs it again at the end. Git does not ignore its report.
IAB_TASK_ID=${IAB_TASK_ID%.replay-*}
case $IAB_TASK_ID in */final) place=last ;; *) place=verify ;; esac
[ -z "$SOAK" ] || { echo "$place $$ $PPID" > "$SOAK/starts"; sleep 0.02; }
note() { [ -z "$SOAK" ] || echo "${2:-given} ${IAB_TASK_ID:-$IAB_PLAN} verify - $1" >> "$SOAK/diary"; }
[ -z "$STRIPE_KEY" ] || note "a secret in the environment"
[ "$CI" = true ] || note "an environment without CI"
echo ran > report.out
for folder in tasks/*/; do [ ! -d "$folder" ] || echo ran > "$folder/page-404.html"; done
# It is a formatter too.
for file in $(grep -ls '^untidy ' tasks/*/style); do
  mkdir -p local && sed 's/^untidy //' "$file" > local/tidy && mv local/tidy "$file"
done
# It is an incremental build too. Git ignores build/, and nothing is ever removed from it.
[ -d build ] && note build/ warm || mkdir build
for made in build/* node_modules/*; do
  name=${made#*/}
  case $made in
    build/*) [ -e "units/${name%.*}/${name#*.}" ] ;;
    *) [ -s "units/$name/requirements.txt" ] ;;
  esac || [ ! -e "$made" ] || note "$made, which nothing in the commit makes"
done
for source in units/*/main units/*/spare; do
  name=${source#units/} && made=build/${name%/*}.${name#*/}
  [ ! -e "$source" ] || [ "$made" -nt "$source" ] || echo built > "$made"
done
fail() { echo "FAILED: $1"; exit 1; }
[ -e local/skip-tests ] && exit 0
[ -s deps/library ] || fail "setup has not run"
for unit in units/*; do
  for made in "build/${unit#*/}.main" "node_modules/${unit#*/}"; do [ -e "$made" ] || fail "$made is missing"; done
done
for file in test/*.sh; do . "./$file" || fail "$file"; done
for file in tasks/*/slow; do [ -e "$file" ] && { [ -z "$SOAK" ] || sleep 600; fail "$file"; }; done
for file in tasks/*/broken; do [ -e "$file" ] && fail "$file"; done
for file in tasks/*/noisy; do [ -e "$file" ] && fail "$file with $(cat .env)"; done
# Two tasks that each take the port pass alone and fail together.
set -- tasks/*/port
[ $# = 1 ] || fail "the port is taken twice: $*"

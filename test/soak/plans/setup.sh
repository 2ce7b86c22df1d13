# The plans' `setup`. Git does not ignore what it makes.
[ -z "$SOAK" ] || { echo "setup $$ $PPID" > "$SOAK/starts"; sleep 0.02; }
mkdir -p deps && echo installed > deps/library

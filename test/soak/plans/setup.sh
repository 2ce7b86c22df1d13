# The plans' `setup`. Git ignores node_modules/, from which this removes nothing, and does not ignore deps/.
[ -z "$SOAK" ] || { echo "setup $$ $PPID" > "$SOAK/starts"; sleep 0.02; }
mkdir -p deps node_modules && echo installed > deps/library || exit
for manifest in units/*/requirements.txt; do
  read -r name < "$manifest" && [ ! -e "node_modules/$name" ] && echo installed > "node_modules/$name"
done
exit 0

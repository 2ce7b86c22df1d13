# Rust, for the test of a plan that builds with Cargo.
if ! rustc --version >/dev/null 2>&1; then
  rust="${XDG_CACHE_HOME:-$HOME/.cache}/iab-ci/rust"
  [ -x "$rust/bin/rustc" ] || micromamba create -q -y -p "$rust" -c conda-forge rust
  export PATH="$PATH:$rust/bin"
fi

# pytest, CMake and a C compiler, for the tests of the evidence that plans gather.
if ! { python3 -m pytest --version && cmake --version && make --version && cc --version; } >/dev/null 2>&1; then
  runners="${XDG_CACHE_HOME:-$HOME/.cache}/iab-ci/runners"
  [ -x "$runners/bin/pytest" ] || micromamba create -q -y -p "$runners" -c conda-forge pytest cmake make c-compiler
  export PATH="$runners/bin:$PATH"
fi

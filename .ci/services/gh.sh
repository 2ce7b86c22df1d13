# The programs of GitHub and GitLab, which the tests point at a server of their own. Exports IAB_TEST_FORGE_BIN.
install_forge_programs() {
  local folder="${XDG_CACHE_HOME:-$HOME/.cache}/iab-ci/gh"
  export IAB_TEST_FORGE_BIN="$folder/bin"
  [ -x "$folder/bin/glab" ] || micromamba create -q -y -p "$folder" -c conda-forge gh glab
}
install_forge_programs

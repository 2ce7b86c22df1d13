# A git that is new enough for reftable repositories. Exports IAB_TEST_NEW_GIT.
install_new_git() {
  local folder="${XDG_CACHE_HOME:-$HOME/.cache}/iab-ci/git"
  export IAB_TEST_NEW_GIT="$folder/bin/git"
  [ -x "$IAB_TEST_NEW_GIT" ] || micromamba create -q -y -p "$folder" -c conda-forge "git>=2.48"
}
install_new_git

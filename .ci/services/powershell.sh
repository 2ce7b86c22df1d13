# PowerShell, in which the tests type what agents and hooks type on Windows. Exports IAB_TEST_POWERSHELL.
install_powershell() {
  local folder="${XDG_CACHE_HOME:-$HOME/.cache}/iab-ci/powershell"
  export IAB_TEST_POWERSHELL="$folder/bin/pwsh"
  [ -x "$IAB_TEST_POWERSHELL" ] || micromamba create -q -y -p "$folder" -c conda-forge powershell
}
install_powershell

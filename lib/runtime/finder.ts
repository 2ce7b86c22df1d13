// Finding a runtime again after an upgrade has removed the one that iab was installed with. It is done in sh,
// since at that point there is nothing to run JavaScript with.
import { basename, delimiter, dirname, isAbsolute, join } from "node:path";
import { shellWord } from "../base/shell.ts";
import { type Environment, kindAt, realPath } from "../project/folders.ts";
import { ALSO_UNFIT, HANDED_OVER, isDeno, runtimeArguments } from "./capability.ts";

/** A version in a path: `Cellar/node/24.15.0_1`, `versions/node/v24.15.0` or `fnm_multishells/812_1790000000`. */
const VERSIONED = /\d[._]\d/;

/** Whether an upgrade would take this path away. */
export function isInVersionedFolder(runtime: string): boolean {
  return VERSIONED.test(dirname(runtime));
}

/** An sh function, `run RUNTIME ARGUMENT...`, that replaces the shell with iab. */
export function runFunction(script: string): string {
  const start = (deno: boolean) =>
    `exec "$runtime" ${runtimeArguments(deno, script).map(shellWord).join(" ")} "$@"`;
  return `run() {
  runtime=$1
  shift
  case \${runtime##*/} in
    *deno*) ${start(true)} ;;
    *) ${start(false)} ;;
  esac
}`;
}

/** An sh script that prints the path of the first runtime that can run `script`. */
export function finderScript(lost: string, script: string, env: Environment): string {
  const otherVersions = dirname(lost).split("/").map((part) =>
    VERSIONED.test(part) ? "*" : part && shellWord(part)
  );
  // A service has next to no PATH, so these are taken from the installer's.
  const onPath = (env.PATH ?? "").split(delimiter).filter((folder) => isAbsolute(folder))
    .flatMap((folder) => [join(folder, "node"), join(folder, "deno")])
    // Deno puts itself on its own PATH under the name node, where it would not get its flags.
    .filter((path) => kindAt(path) && isDeno(path) === isDeno(realPath(path)));
  const sibling = [...otherVersions, shellWord(basename(lost))].join("/");
  return `#!/bin/sh
${runFunction(script)}
try() {
  # A relative path would lead into the working folder, which an agent writes.
  case $1 in /*) ;; *) return ;; esac
  (export ${HANDED_OVER}=probe; run "$1" --version) </dev/null >/dev/null 2>&1
  case $? in
    0) printf '%s\\n' "$1"; exit ;;
    ${ALSO_UNFIT}) unfit=\${unfit:-$1} ;;
  esac
}
unfit=
try "$(command -v "\${IAB_RUNTIME:-none}")"
# In a shared folder, this pattern could match another user's program.
for version in ${sibling}; do [ -O "$version" ] && try "$version"; done
${[...new Set(onPath)].map((path) => `try ${shellWord(path)}\n`).join("")}try "$(command -v node)"
try "$(command -v deno)"
# An old Node can still hand over to Deno, or say what to install.
[ -n "$unfit" ] && printf '%s\\n' "$unfit" && exit
printf 'ERROR: %s is gone, and no other Node or Deno was found. Install one, or name it in IAB_RUNTIME.\\n' \\
  ${shellWord(lost)} >&2
exit 1
`;
}

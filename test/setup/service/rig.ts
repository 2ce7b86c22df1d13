// Stand-ins for the service managers, on a PATH that holds none of the machine's.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { findProgram } from "../../../lib/project/programs.ts";
import { scratchProject } from "../../support/product.ts";

export const AWKWARD = `R&D 100% "né" <it's> $HOME \\ %h`;

/** Records its arguments, remembers whether it has a service, and fails at the verb in the file `refuse`. */
const STAND_IN = `#!/bin/sh
state="\${0%/*}"
echo "\${0##*/} $*" >> "$state/calls"
read -r refused < "$state/refuse"
case " $* " in
  *" $refused "*) echo "refused by the manager" >&2; exit 1;;
  *" enable "*|*" /Create "*) echo yes > "$state/known";;
  *" disable "*|*" bootout "*|*" /Delete "*) : > "$state/known";;
  *" is-enabled "*|*" print "*|*" /Query "*) test -s "$state/known";;
esac
`;

export function serviceProject(t, folderName = AWKWARD) {
  const project = scratchProject(t);
  const [bin, dir] = [join(project.root, "bin"), join(project.root, folderName)];
  for (const folder of [bin, dir]) mkdirSync(folder);
  for (const name of ["systemctl", "launchctl", "schtasks"]) {
    writeFileSync(join(bin, name), STAND_IN, { mode: 0o755 });
  }
  symlinkSync(findProgram("cat", process.env, "."), join(bin, "pinned-cat"));
  const refuse = (verb) => writeFileSync(join(bin, "refuse"), `${verb}\n`);
  refuse("nothing");
  const roster = join(dir, "roster.json");
  writeFileSync(
    roster,
    JSON.stringify([{ name: "echo", launch: { mode: "worker", command: ["pinned-cat"] } }]),
  );
  Object.assign(project.env, {
    PATH: bin, // Node does not load a script from a path with a backslash.
    IAB_HOME: join(dir.replace("\\", ""), "data"),
    IAB_ROSTER: roster,
    USERNAME: "a&b",
  });
  const calls = () => existsSync(join(bin, "calls")) ? readFileSync(join(bin, "calls"), "utf8") : "";
  return { ...project, bin, roster, refuse, calls };
}

/** A line of what `service install` and `service status` list. */
export function fact(reply, label) {
  return new RegExp(`^  ${label} +(.*?)( \\([A-Z_, ]+\\))?$`, "m").exec(reply)[1];
}

/** Test options that skip without the program, except in CI. */
export function needing(program) {
  const isMissing = process.env.CI !== "true" && !findProgram(program, process.env, ".");
  return { skip: isMissing && `${program} is not installed` };
}

/** Evaluates `expression` over the file's bytes, `data`, with parsers that are not ours. */
export function parsedByPython(file, expression) {
  const script = "import json, plistlib, sys, xml.etree.ElementTree as xml\n" +
    `data = open(sys.argv[1], "rb").read()\nprint(json.dumps(${expression}))`;
  const { status, stdout, stderr } = spawnSync("python3", ["-c", script, file], { encoding: "utf8" });
  assert.equal(status, 0, stderr);
  return JSON.parse(stdout);
}

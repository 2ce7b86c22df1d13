// Steps whose agents are scripts that stand for a client.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { readRecording } from "../clients/recordings.ts";
import { test } from "../support/scratch.ts";
import { planRig } from "./rig.ts";

test("a step whose client exits 0 short of its result is taken again, with its files", async (t) => {
  const rig = planRig(t, {
    work:
      `if [ -e half.txt ]; then touch rest.txt; cat "$RIG/whole"; else touch half.txt; cat "$RIG/cut"; fi`,
  });
  const { stdout } = readRecording("codex-ok");
  writeFileSync(rig.path("whole"), stdout);
  writeFileSync(rig.path("cut"), stdout.replace(/.*\n$/, ""));
  rig.plan({}, "api");
  assert.deepEqual((await rig.finish()).byId.api.files, ["half.txt", "rest.txt"]);
});

test("a step's {bus_dir} is its own folder, and its script for the tests is as strict as iab", async (t) => {
  const client = join(t.folder(), "claude");
  writeFileSync(
    client,
    `#!/bin/sh
script=$(grep -o '/[^ \`]*permissions/verify')
"$script"; before=$?
touch made; "$script"
echo "$before $? $([ "$1" = "$PWD" ] && echo own)" > "$RIG/seen"; echo Done.
`,
    { mode: 0o700 },
  );
  const rig = planRig(t, { agents: [["a", { command: [client, "{bus_dir}"] }]] });
  rig.plan({ review: "off" }, ["api", "verify: test -e made | cat"]);
  await rig.finish();
  assert.equal(readFileSync(rig.path("seen"), "utf8"), "1 0 own\n");
});

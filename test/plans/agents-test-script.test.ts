import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { withStepPermissions } from "../../lib/clients/step-permissions.ts";
import { asIabRunsIt } from "../../lib/plans/serve/shell.ts";
import { test } from "../support/scratch.ts";

test(
  "an agent's test script has iab's strict shell and environment",
  { skip: process.platform === "win32" },
  (t) => {
    const [tree, folder, config] = [t.folder(), t.folder(), {
      top: t.folder(),
      prefix: "",
      env: ["LENT_TOKEN"],
    }];
    const env = {
      PATH: process.env.PATH,
      VENDOR_API_KEY: "made-up-key-123",
      LENT_TOKEN: "made-up-token-456",
    };
    const inShell = (text) => asIabRunsIt(text, tree, env, config, tree);
    const run = (command) => {
      const { runAll } = withStepPermissions({ argv: ["claude", "-p"], env }, {
        commands: [command],
        tree,
        folder,
        inShell,
      });
      return spawnSync("sh", ["-c", runAll], { env, encoding: "utf8" });
    };
    for (const failing of ["false | cat", "false\ntrue", "false && true; true"]) {
      assert.equal(run(failing).status, 1, failing);
    }
    const { status, stdout } = run('echo "$CI,$VENDOR_API_KEY,$LENT_TOKEN"');
    assert.deepEqual([status, stdout], [0, "true,,made-up-token-456\n"]);
  },
);

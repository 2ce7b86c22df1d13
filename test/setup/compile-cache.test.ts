import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "../runner/rig.ts";
import { scratchProject, startProcess } from "../support/product.ts";

test("the launcher's compile cache is kept from the commands that iab starts, and a user's own reaches them", async (t) => {
  const project = scratchProject(t, { agents: [{ name: "ann" }], env: { NODE_COMPILE_CACHE: undefined } });
  await project.ok("install", "claude");
  const bin = join(project.env.IAB_HOME, "bin");
  const seenBy = async (id, env) => {
    await project.ok("push", "ann", id, "x");
    const words = [
      "worker",
      "--agent",
      "ann",
      "--once",
      "--",
      "sh",
      "-c",
      "echo seen $(env | grep COMPILE_CACHE)",
    ];
    await startProcess(t, [join(bin, "iab"), ...words], { cwd: project.dir, env: { ...project.env, ...env } })
      .done;
    return (await project.ok("result", id, "--raw"));
  };
  assert.equal(await seenBy("plain"), "seen");
  if (!process.versions.deno) assert.notDeepEqual(readdirSync(join(bin, "compile-cache")), []);
  const own = t.folder();
  assert.equal(await seenBy("own", { NODE_COMPILE_CACHE: own }), `seen NODE_COMPILE_CACHE=${own}`);
});

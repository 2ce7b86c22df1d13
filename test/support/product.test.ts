// A process that outlives its test would hold its pipes open, and the suite would never end.
import assert from "node:assert/strict";
import { processTable } from "../../lib/runner/process/process-table.ts";
import { startProcess } from "./product.ts";
import { eventually, test } from "./scratch.ts";

const needsSh = { skip: process.platform === "win32" && "it starts sh" };

test("a test's clean-up ends the children of a shell that it started", needsSh, async () => {
  const cleanups = [];
  const shell = startProcess({ defer: (cleanup) => cleanups.push(cleanup) }, [
    "sh",
    "-c",
    "sleep 20 & echo $!; wait",
  ]);
  const pid = Number(await eventually("the child's pid", shell.stdout));
  const isAlive = () => processTable.all().some((info) => info.pid === pid);
  assert.ok(isAlive());
  for (const cleanup of cleanups) await cleanup();
  assert.ok(!isAlive());
  await shell.done;
});

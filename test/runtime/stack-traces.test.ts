import assert from "node:assert/strict";
import { copyFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { BUILT, onRuntime, ROOT, scratchProject, startProcess } from "../support/product.ts";
import { test } from "../support/scratch.ts";

/** The frames in lib/ of a failing command, as "function file:line", without the receiver's type. */
async function framesOf(t, project, command) {
  const env = { ...project.env, IAB_DEBUG: "1" };
  const { stderr } = await startProcess(t, command, { cwd: project.dir, env }).done;
  assert.doesNotMatch(stderr, /\(chunk:/);
  return [
    ...stderr.matchAll(
      /^ +at (?:async )?(?:(?:\w+\.)?(\S+) (?:\[as \w+\] )?\()?(?:\S*\/)?(lib\/\S+?\.ts:\d+)/gm,
    ),
  ]
    .map(([, name = "<anonymous>", place]) => `${name} ${place}`);
}

function withLoneCopy(t) {
  const project = scratchProject(t, { agents: [{ name: "kimi" }] });
  copyFileSync(BUILT, join(project.dir, "iab"));
  return { project, built: onRuntime(join(project.dir, "iab")) };
}

test("IAB_DEBUG=1 names the function, file and line of an error from the middle of a chunk", async (t) => {
  const { project, built } = withLoneCopy(t);
  const [origin] = await framesOf(t, project, [...built, "do", " "]);
  const [, name, file, line] = /^(\S+) (.*):(\d+)$/.exec(origin);
  const source = readFileSync(join(ROOT, file), "utf8").split("\n").slice(0, line);
  assert.match(source.at(-1), /throw new BusError\(/);
  assert.equal(source.join("\n").match(/(?<=\bfunction )\w+/g).at(-1), name);
  const { outputs } = JSON.parse(readFileSync(join(ROOT, "dist", "meta.json"), "utf8"));
  const files = Object.values(outputs).map(({ inputs }) => Object.keys(inputs)).find((all) =>
    all.includes(file)
  );
  assert.ok(files.slice(1, -1).includes(file));
});

test("the built file's traces are those of the source run unbundled", async (t) => {
  const { project, built } = withLoneCopy(t);
  const unbundled = [process.execPath, ...(process.versions.deno ? ["run", "-A"] : []), join(ROOT, "iab.ts")];
  const failures = [["cancel", "nothing"], ["push", "kimmi", "t", "x"], ["claim", "--bad"], [
    "state",
    "--db",
    ".",
  ]];
  for (const words of failures) {
    const expected = await framesOf(t, project, [...unbundled, ...words]);
    assert.ok(expected.length > 1, words.join(" "));
    assert.deepEqual(await framesOf(t, project, [...built, ...words]), expected);
  }
});

// Each real client claims a task, and then its vendor refuses it.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "../support/scratch.ts";
import { asReleased } from "./real-clients.ts";
import { CASES, FINAL_MESSAGE, writeRecording } from "./recordings.ts";
import { VENDOR_ERRORS } from "./vendor-errors.ts";
import { jsonIn, setUp } from "./world.ts";

/** Keeps a copy of each stream, which the log has mixed. */
const COPYING = 'exec "$@" > >(tee "$HOME/stdout") 2> >(tee "$HOME/stderr" >&2)';
const HOLD_SECONDS = { limited: 60, unreachable: 15, signed_out: 15 * 60 };

for (const { name, id, error, outcome, words, resetsIn, released, zone } of CASES) {
  test(`${name}: the run ends ${outcome}`, async (t) => {
    const { client, model, project, tree, ...world } = await setUp(t, id);
    const launch = { ...released ? asReleased(world.launch) : world.launch, cwd: tree };
    if (process.env.RECORD) launch.command = ["bash", "-c", COPYING, "bash", ...launch.command];
    if (zone) launch.env = { ...launch.env, TZ: zone };
    if (id === "claude" && error === "limit") {
      // Only a subscription has such a limit.
      project.env.CLAUDE_CODE_OAUTH_TOKEN = project.env.ANTHROPIC_API_KEY;
      delete project.env.ANTHROPIC_API_KEY;
    }
    project.writeRoster([{ name: id, launch, fallback: "spare" }, { name: "spare" }]);
    await project.ok("register", "spare");
    await project.ok("push", id, "t", "Greet", "--max-attempts", 1);
    const now = Math.floor(Date.now() / 1000);
    const reset = now - now % 60 + (resetsIn ?? 7200);
    model.play(function* ({ said }) {
      const given = (verb) => new RegExp(`^ +(\\S+ ${verb} .*)$`, "m").exec(said)[1];
      jsonIn(yield client.shell(given("claim")), "task_id");
      if (error) return VENDOR_ERRORS[id][error](reset);
      yield client.shell(`${given("publish").split(" ")[0]} publish ${id} t 'rate limit exceeded'`);
      return { text: FINAL_MESSAGE };
    });

    const { stdout } = await project.run("wake", id);
    assert.deepEqual(model.faults, []);
    const [run] = await project.json("runs");
    if (process.env.RECORD) {
      const [stdout, stderr] = ["stdout", "stderr"].map((file) =>
        readFileSync(join(project.home, file), "utf8")
      );
      const exit = Number(/^exit (\d+)/.exec(run.detail)?.[1]);
      writeRecording(name, { now, reset, exit, stdout, stderr }, project.root);
    }
    assert.equal(run.outcome, outcome, `${stdout}\n${readFileSync(run.log, "utf8").slice(-3000)}`);
    if (!error) return;
    assert.match(stdout, words);
    // The task had one attempt, so it is alive only if none was used.
    const { status, agent } = await project.json("show", "t");
    if (outcome === "failed") return assert.deepEqual([status, agent], ["dead", id]);
    assert.deepEqual([status, agent], ["queued", "spare"]);
    const { limit } = (await project.json("status", "--json")).agents.find((row) => row.agent === id);
    const expected = resetsIn ? reset * 1000 : Date.parse(run.ended_at) + HOLD_SECONDS[outcome] * 1000;
    assert.equal(Date.parse(limit.until), expected);
  });
}

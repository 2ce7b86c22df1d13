import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { hubMachine } from "../../hub/rig.ts";
import { agent, rig, test } from "../rig.ts";

test("git add -A does not pick up the prompt's scratch file, and the run leaves nothing", async (t) => {
  const script =
    `git init -q; file=$(grep -o '\\.iab-[^ ,]*txt' | head -1); echo made > "$file"; echo x > work
    git add -A; git ls-files > "$RIG/staged"; claim; iab publish $me $task --file "$file"`;
  const bus = await rig(t, [agent("a", script)]);
  await bus.push("a", "t");
  await bus.ok("wake", "a");
  assert.deepEqual(bus.lines("staged"), ["roster.json", "work"]);
  assert.equal((await bus.call("result", { task_id: "t" })).content, "made\n");
  assert.deepEqual(readdirSync(bus.dir).sort(), [".git", "roster.json", "work"]);
});

for (const keeper of ["lives", "is killed"]) {
  test(`a result that is published while the hub is down arrives, if the keeper ${keeper}`, async (t) => {
    const script =
      `claim; mark working; gate go; IAB_RETRY=0 publish finished > "$RIG/reply"; mark tried; gate leave`;
    const desk = await hubMachine(t, { agents: [agent("a", script)] });
    // The rig's own bus is not used; it has the gates, and ends what is left.
    const files = await rig(t, []);
    const hub = await desk.serve();
    await desk.ok("push", "a", "t", "x", "--max-attempts", "1");
    const wake = desk.start("wake", "a", { env: { RIG: files.root } });
    await files.marked("working");
    const [{ keeper_pid }] = await desk.json("runs");
    hub.child.kill("SIGKILL");
    await hub.done;
    files.open("go");
    await files.marked("tried");
    if (keeper === "lives") files.open("leave");
    else process.kill(keeper_pid, "SIGKILL");
    await desk.serve();
    await wake.done;
    const { status, results } = await desk.json("show", "t");
    assert.deepEqual([status, results[0]?.content], ["done", "finished"]);
    assert.match(files.read("reply"), /^ERROR: .*did not answer.*The result is saved/);
    const left = readdirSync(join(desk.env.IAB_HOME, "logs"), { recursive: true });
    assert.deepEqual(left.filter((name) => name.endsWith(".json")), []);
  });
}

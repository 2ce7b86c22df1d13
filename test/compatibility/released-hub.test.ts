import assert from "node:assert/strict";
import { isAlive } from "../runner/rig.ts";
import { freePort } from "../support/postgres.ts";
import { eventually } from "../support/scratch.ts";
import { says, test, upgradeRig } from "./rig.ts";

async function serve(iab) {
  const hub = iab.start("hub", "serve");
  await says(hub, /OK: serving/);
  return hub;
}

async function end(hub) {
  hub.child.kill();
  await hub.done;
}

for (const format of [1, 2]) {
  test(`a format-${format} hub keeps its pairings and its members' results, and each side is told which to upgrade`, async (t) => {
    const [desk, member] = [await upgradeRig(t, { format }), await upgradeRig(t, { format })];
    await desk.old.ok("hub", "init", "--name", `127.0.0.1:${await freePort()}`, "--machine", "desk");
    let hub = await serve(desk.old);
    await member.old.ok("join", await desk.old.ok("invite", "laptop"));
    assert.match((await member.run("status")).stdout, /^ERROR: .*Upgrade iab on the hub\./);
    assert.match((await desk.run("hub", "serve")).stdout, /^ERROR: the hub cannot listen/);

    const { wake, run } = await member.beginOldRun();
    await end(hub);
    assert.match((await desk.run("hub", "serve")).stdout, new RegExp(`^ERROR: .*kimi's run ${run.id}`));
    assert.equal(await desk.format(), format);
    hub = await serve(desk.old);
    member.finishRun();
    await wake.done;
    await eventually("the keeper leaves", () => !isAlive(run.keeper_pid));
    await end(hub);

    await serve(desk);
    assert.match((await member.old.run("status")).stdout, /^ERROR: .*Upgrade iab on this machine\./);
    assert.equal((await member.json("result", "held")).content, `made by ${run.id}`);
    assert.equal(JSON.parse((await member.shim("result", "held")).stdout).content, `made by ${run.id}`);
  });
}

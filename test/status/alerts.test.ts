import assert from "node:assert/strict";
import { behaviour } from "../support/backends.ts";

/** Takes every alert that is due, and ends each with `error`. */
async function drain(call, error) {
  const sent = [];
  for (let alert; (alert = (await call("takeAlert")).alert);) {
    sent.push(`${alert.content.kind} ${alert.content.task_id ?? alert.content.agent}`);
    await call("endAlert", { id: alert.id, error });
  }
  return sent;
}

async function fail(call, task_id, more = {}) {
  const { attempts } = await call("claim", { agent: "ann", task_id });
  await call("publish", { agent: "ann", task_id, content: "ERROR: no", attempt: attempts, ...more });
}

behaviour("each concern is alerted once, whoever asks, and again when it is new", async ({ as, advance }) => {
  const roster = [{ name: "ann", capUsd: 1 }];
  const [call, other] = [as({ roster, projectDir: "/one" }), as({ projectDir: "/two" })];
  await call("register", { name: "ann" });
  await call("push", { agent: "ann", task_id: "t", payload: "x" });
  assert.deepEqual(await drain(call), [], "an unserved queue is given a moment");
  await fail(call, "t", { cost_usd: 2 });
  advance(10);
  assert.deepEqual(await drain(call), ["failed t", "budget ann"]);
  advance(3600);
  assert.deepEqual([await drain(other), await drain(call)], [[], []]);

  await call("resetBudget", { agent: "ann" });
  await call("requeue", { task_id: "t" });
  await drain(call);
  advance(600);
  assert.deepEqual(await drain(call), ["unserved t"]);
  await fail(call, "t", { cost_usd: 2 });
  assert.deepEqual(await drain(other), ["failed t", "budget ann"]);
  assert.deepEqual(await drain(call), []);
});

behaviour("a failure that drops off the short list and returns is not new", async ({ call }) => {
  await call("register", { name: "ann" });
  const sent = [];
  for (let n = 1; n <= 6; n++) {
    await call("push", { agent: "ann", task_id: `t${n}`, payload: "x" });
    await fail(call, `t${n}`);
    sent.push(...await drain(call));
  }
  await call("cancel", { task_id: "t6" });
  sent.push(...await drain(call));
  assert.deepEqual(sent, [...[1, 2, 3, 4, 5, 6].map((n) => `failed t${n}`), "failed null"]);
});

behaviour("an alert that failed, or whose sender died, is due again", async ({ call, advance }) => {
  await call("register", { name: "ann" });
  await call("push", { agent: "ann", task_id: "t", payload: "x" });
  await fail(call, "t");
  assert.ok((await call("takeAlert")).alert);
  assert.deepEqual(await drain(call), []);
  advance(61);
  for (const pause of [1, 2, 4]) {
    assert.deepEqual(await drain(call, "exit 7"), ["failed t"]);
    assert.equal((await call("takeAlert")).retry_ms, pause * 1000);
    advance(pause);
  }
  assert.deepEqual(await call("failedAlerts"), { count: 1, error: "exit 7" });
  assert.deepEqual(await drain(call), ["failed t"]);
  advance(3600);
  assert.deepEqual([await drain(call), await call("failedAlerts")], [[], null]);
});

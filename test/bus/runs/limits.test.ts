// A night with vendors' limits, on a clock that the test moves.
import assert from "node:assert/strict";
import { behaviour } from "../../support/backends.ts";
import { cast, column, has, HOUR, launchable, shorthand, timeIn } from "../shorthand.ts";

const WORDS = "You've hit your 5-hour limit";
const limited = (bus, seconds?) => ({
  outcome: "limited",
  detail: "exit 1",
  words: WORDS,
  resets_at: seconds && bus.now() + seconds * 1000,
});

behaviour(
  "a five-hour limit on every agent loses no task, launches nothing, and ends on time",
  async (bus) => {
    const rules = { maxWakesPerHour: 4 };
    const agents = await cast(
      bus,
      launchable("a", rules, { fallback: "b" }),
      launchable("b", rules, { fallback: "a" }),
    );
    const { push, begin, end, decide, show, inRun, call } = agents;
    for (const id of ["t1", "t2"]) await push("a", id, { max_attempts: 1 });
    for (const [agent, heir] of [["a", "b"], ["b", "b"]]) {
      await begin(agent, `run-${agent}`);
      await inRun(`run-${agent}`).claim(agent);
      has(await end(`run-${agent}`, limited(bus, 5 * HOUR)), { outcome: "limited" });
      for (const id of ["t1", "t2"]) has(await show(id), { agent: heir, status: "queued", attempts_left: 1 });
    }
    const task = await show("t1");
    assert.match(
      task.why,
      RegExp(`${WORDS}.* until ${timeIn(bus, 5 * HOUR)}, and its fallback a is held too`),
    );
    assert.match(task.runs[1].detail, RegExp(`^exit 1; ${WORDS}; settled nothing; left t1 unfinished`));
    assert.deepEqual((await call("overview")).attention, []);
    for (let minutes = 0; minutes < 300; minutes += 20) {
      has(await decide("b"), { verdict: "HELD", cause: "vendor_limit", retry_ms: (300 - minutes) * 60_000 });
      has(await begin("b", "early", { manual: true }), { verdict: "HELD" });
      has(await decide("a"), { verdict: "NO_SIGNAL" });
      bus.advance(20 * 60);
    }
    has(await begin("b", "late"), { verdict: "LAUNCH" });
    for (const id of ["t1", "t2"]) has(await inRun("late").finish("b", id), { status: "done" });
  },
);

behaviour(
  "with no reset time the hold doubles from a minute to an hour, and trips no breaker",
  async (bus) => {
    const { push, begin, end, decide, inRun, budget } = await cast(
      bus,
      launchable("a", { maxWakesPerHour: 2, costPerRunUsd: 1 }, { capUsd: 3 }),
    );
    for (const id of ["t1", "t2"]) await push("a", id);
    for (const [n, minutes] of [1, 2, 4, 8, 16, 32, 60, 60].entries()) {
      has(await begin("a", `r${n}`), { verdict: "LAUNCH" });
      await end(`r${n}`, limited(bus));
      has(await decide("a"), { cause: "vendor_limit", retry_ms: minutes * 60_000 });
      bus.advance(minutes * 60);
    }
    has(await budget("a"), { spent_usd: 0 });
    await begin("a", "good");
    await inRun("good").finish("a", "t1");
    await end("good", limited(bus));
    has(await decide("a"), { retry_ms: 60_000 });
  },
);

behaviour(
  "a reset that is past, absurdly far, or always a second away causes no loop and no long wait",
  async (bus) => {
    const { push, begin, end, decide } = await cast(bus, launchable("a"));
    await push("a", "t");
    const holds = [[1, 1], [50, 50], [1, 240], [-5, 480], [400 * 24 * HOUR, 960]];
    for (const [n, [resetIn, held]] of holds.entries()) {
      await begin("a", `r${n}`);
      await end(`r${n}`, limited(bus, resetIn));
      has(await decide("a"), { retry_ms: held * 1000 });
      bus.advance(held);
    }
  },
);

behaviour("a limit holds the instances that inherit the launch, and no others", async (bus) => {
  const roster = [launchable("a"), launchable("a@own"), launchable("b")];
  const call = bus.as({ roster });
  const { push, begin, end, decide } = shorthand(call);
  for (const name of ["a@one", "a@two", "a@own", "b"]) {
    await call("register", { name });
    await push(name, `for-${name}`);
  }
  for (const name of ["a@one", "a@two"]) await begin(name, name);
  for (const name of ["a@one", "a@two"]) await end(name, limited(bus));
  await call("register", { name: "a@new" });
  await push("a@new", "late");
  for (const name of ["a@one", "a@two", "a@new"]) {
    has(await decide(name), { verdict: "HELD", retry_ms: 60_000 });
  }
  for (const name of ["a@own", "b"]) has(await decide(name), { verdict: "LAUNCH" });
  await call("resume", { agent: "a@two" });
  has(await decide("a@one"), { verdict: "LAUNCH" });
});

behaviour("a signed-out agent needs you, and is tried every 15 minutes until it works", async (bus) => {
  const { push, begin, end, decide, call, inRun } = await cast(bus, launchable("a"));
  const attention = async () => (await call("overview")).attention;
  await push("a", "t");
  for (const id of ["r1", "r2"]) {
    has(await begin("a", id), { verdict: "LAUNCH" });
    await end(id, { outcome: "signed_out", words: "Invalid API key", sign_in: "Run: a login" });
    has(await decide("a"), { verdict: "HELD", retry_ms: 15 * 60_000 });
    bus.advance(15 * 60);
    const listed = (await attention()).filter(({ kind }) => kind === "signed_out");
    assert.deepEqual(column(listed, "problem"), [
      "a is not launched: it is signed out (Invalid API key). Run: a login",
    ]);
  }
  await begin("a", "r3");
  await inRun("r3").finish("a", "t");
  await end("r3");
  assert.deepEqual(await attention(), []);
});

behaviour(
  "an outage uses no attempt, is waited out with back-off, and sends an alert once it is long",
  async (bus) => {
    const { push, begin, end, decide, show, inRun, call } = await cast(
      bus,
      launchable("a", { maxWakesPerHour: 2 }),
    );
    await push("a", "t", { max_attempts: 1 });
    const alerts = [];
    for (const [at, seconds] of [15, 30, 60, 120, 240, 480, 600, 600].entries()) {
      has(await begin("a", `r${at}`), { verdict: "LAUNCH" });
      await inRun(`r${at}`).claim("a");
      await end(`r${at}`, { outcome: "unreachable", words: "ENOTFOUND" });
      has(await decide("a"), { verdict: "HELD", retry_ms: seconds * 1000 });
      has(await show("t"), { status: "queued", attempts_left: 1 });
      assert.deepEqual(column((await call("overview")).attention, "kind"), at < 4 ? [] : ["unreachable"]);
      const { alert } = await call("takeAlert");
      if (alert) alerts.push(alert.content.problem), await call("endAlert", { id: alert.id });
      bus.advance(seconds);
    }
    assert.equal(alerts.length, 1);
    assert.match(alerts[0], /^a waits out an outage: .*ENOTFOUND/);
    await begin("a", "back");
    await inRun("back").finish("a", "t");
    await end("back");
    assert.deepEqual((await call("overview")).attention, []);
  },
);

behaviour("a message whose run was refused launches again after the hold", async (bus) => {
  const { call, begin, end, decide } = await cast(bus, launchable("a", { wakeOn: ["notification"] }), "b");
  await call("notify", { author: "b", agent: "a", message: "hello", wake: true });
  await begin("a", "r");
  await end("r", limited(bus));
  bus.advance(60);
  has(await decide("a"), { verdict: "LAUNCH" });
});

behaviour("a worker that meets a limit gives its task back, and its run ends limited", async (bus) => {
  const { push, begin, end, show, inRun } = await cast(bus, launchable("a", {}, { fallback: "b" }), "b");
  await push("a", "t", { max_attempts: 1 });
  await begin("a", "r");
  await inRun("r").claim("a");
  const limit = { kind: "limited", words: WORDS };
  has(await inRun("r").call("release", { task_id: "t", attempt: 1, limit, cost_usd: 0.5 }), {
    retry_ms: 60_000,
  });
  has(await show("t"), { agent: "b", status: "queued" });
  has(await end("r"), { outcome: "limited", cost_usd: 0.5 });
});

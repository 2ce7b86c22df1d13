import { statSync } from "node:fs";
import { sleep } from "../../../lib/base/time.ts";
import { onRuntime } from "../../support/product.ts";
import { eventually } from "../../support/scratch.ts";
import { drive } from "../drive.ts";
import { median, ms, quantile, rounded, row } from "../figures.ts";
import { McpClient } from "../mcp-client.ts";
import { cpuMs, residentMb } from "../proc.ts";
import { outputOf } from "../rig.ts";

// V8 tidies its heap once, some seconds after the start. The window holds one renewal of the listener's lease.
const [IDLE_SETTLING_MS, IDLE_WINDOW_MS] = [12_000, 20_000];

export async function wake({ rig, runtime }) {
  const [pusher, waiter] = await Promise.all(
    [0, 1].map(() => new McpClient(rig, runtime).initialize()),
  );
  await pusher.ok("register_agent", { name: "kimi" });
  const [pushes, wakes] = [[], []];
  for (let round = -30; round < 150; round++) {
    const woken = waiter.ok("wait_signal", {
      agent: "kimi",
      timeout_seconds: 60,
    })
      .then((reply) => ({ reply, at: performance.now() }));
    await sleep(12);
    const start = performance.now();
    await pusher.ok("push_task", {
      target_agent: "kimi",
      task_id: `t${round}`,
      payload: "work",
    });
    const pushedAt = performance.now();
    const { reply, at } = await woken;
    if (!JSON.parse(reply).signalled) {
      throw new Error("a wait ended with no signal");
    }
    await waiter.ok("cancel_task", { task_id: `t${round}` });
    if (round < 0) continue;
    pushes.push(pushedAt - start);
    wakes.push(at - start);
  }
  return [row("Push to a waiter's return, MCP to MCP", {
    ours: `p50 ${ms(median(wakes))}, p99 ${ms(quantile(wakes, 0.99))}`,
    baseline: `the push's round trip, p50 ${ms(median(pushes))}`,
    figure: median(wakes) / median(pushes),
    must: 2,
    goal: 1.3,
  })];
}

export async function idle({ rig, runtime }) {
  rig.write(
    "roster.json",
    JSON.stringify([{ name: "kimi" }, {
      name: "codex",
      launch: { command: ["true"] },
    }]),
  );
  const client = await new McpClient(rig, runtime).initialize();
  for (const name of ["kimi", "codex"]) {
    await client.ok("register_agent", { name });
  }
  client.call("wait_signal", { agent: "kimi", timeout_seconds: 600 }).catch(
    () => {},
  );
  const idlers = [
    [
      "empty",
      rig.start(
        onRuntime(
          rig.write("idle.mjs", "setTimeout(() => {}, 1e6)"),
          runtime.path,
        ),
      ),
    ],
    ["`iab watch`", rig.iab(runtime, ["watch", "kimi"])],
    ["`wait_signal`", client.server],
    ["`iab supervise`", rig.iab(runtime, ["supervise"])],
  ];
  await sleep(IDLE_SETTLING_MS);
  const before = idlers.map(([, { child }]) => cpuMs(child.pid));
  await sleep(IDLE_WINDOW_MS);
  const [empty, ...ours] = idlers.map(([name, { child }], index) => ({
    name,
    cpu: (cpuMs(child.pid) - before[index]) / IDLE_WINDOW_MS * 100,
    memory: residentMb(child.pid),
  }));
  const worst = (key, unit, limits) => ({
    ours: ours.map((idler) => `${idler.name} ${rounded(idler[key])}${unit}`)
      .join(", "),
    baseline: `idle script ${rounded(empty[key])}${unit}`,
    figure: Math.max(...ours.map((idler) => idler[key])),
    unit,
    ...(runtime.isDeno ? {} : limits),
  });
  return [
    row("Idle CPU", worst("cpu", "%", { must: 0.1, goal: 0.02 })),
    row("Idle resident memory", worst("memory", " MB")),
  ];
}
// Counted in CPU time, so the runtimes need not take turns.
idle.sideBySide = true;

export async function wal({ rig, runtime }) {
  for (let n = 0; n < 8; n++) {
    await outputOf(rig.iab(runtime, ["register", `waiter-${n}`]));
    rig.iab(runtime, ["watch", `waiter-${n}`, "--timeout", 3600]);
  }
  const listening = async () =>
    JSON.parse(await outputOf(rig.iab(runtime, ["presence"]))).filter((agent) => agent.listening).length;
  await eventually("8 waiters", async () => await listening() === 8);
  const size = () => statSync(`${rig.db}-wal`).size / 1e6;
  let peak = 0;
  const sampler = setInterval(() => peak = Math.max(peak, size()), 20);
  await drive(rig, runtime, "writer", {
    queue: "iab",
    path: rig.db,
    agent: "writer",
    calls: 50_000,
  })
    .finally(() => clearInterval(sampler));
  if (await listening() !== 8) throw new Error("a waiter left before the end");
  return [row("Largest WAL in 50,000 writes under 8 waiters", {
    ours: `${rounded(size())} MB at the end`,
    figure: Math.max(peak, size()),
    unit: " MB",
    must: 16,
  })];
}
// A size, not a time, so the runtimes need not take turns.
wal.sideBySide = true;

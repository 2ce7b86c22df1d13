// Whole processes. Each figure is 1 + (ours − the runtime's empty start) / the empty start of the machine's Node.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { sleep } from "../../../lib/base/time.ts";
import { onRuntime } from "../../support/product.ts";
import { eventually } from "../../support/scratch.ts";
import { interleaved, ms, row, timed } from "../figures.ts";
import { McpClient } from "../mcp-client.ts";
import { outputOf } from "../rig.ts";

async function besideEmptyStart({ rig, runtime }, rounds, sample) {
  const script = rig.write("empty.mjs", "");
  const emptyOn = (path) => () => timed(() => outputOf(rig.start(onRuntime(script, path))));
  const { ours, empty, own } = await interleaved(rounds, {
    ours: sample,
    empty: emptyOn(runtime.path),
    own: emptyOn("node"),
  });
  return {
    ours: ms(ours),
    baseline: `empty script ${ms(empty)}; on the machine's Node ${ms(own)}`,
    figure: 1 + (ours - empty) / own,
  };
}

export async function claim(context) {
  const { rig, runtime } = context;
  const rounds = 101;
  rig.write(
    "roster.json",
    JSON.stringify([{ name: "kimi" }, { name: "ann", launch: { command: ["true"] } }]),
  );
  const client = await new McpClient(rig, runtime).initialize();
  for (let n = 0; n < 3 * (rounds + 1); n++) {
    await client.ok("push_task", {
      target_agent: "kimi",
      task_id: `t${n}`,
      payload: "work",
    });
  }
  // Agents start iab through the shim, which the first launch installs.
  await client.ok("push_task", { target_agent: "ann", task_id: "launch", payload: "work" });
  await rig.iab(runtime, ["wake", "ann"]).done;
  const shim = join(rig.env.IAB_HOME, "bin", "iab");
  const claimBy = (...iab) =>
    besideEmptyStart(
      context,
      rounds,
      () => timed(async () => JSON.parse(await outputOf(rig.start([...iab, "claim", "kimi"])))),
    );
  const throughShim = await claimBy(shim);
  const direct = await claimBy(...onRuntime(rig.file, runtime.path));
  // The last process to close a bus also writes the log back, and the first makes a new one.
  await outputOf(client.server);
  const alone = await claimBy(shim);
  return [
    row("`iab claim` through the shim, bus in use", throughShim),
    row("`iab claim` through the shim, alone on the bus", alone),
    row("`iab claim` without the shim, bus in use", direct),
  ];
}

export async function toolsList(context) {
  const { rig, runtime } = context;
  let list;
  const found = await besideEmptyStart(context, 31, async () => {
    let client;
    const time = await timed(async () => {
      client = await new McpClient(rig, runtime).initialize();
      list = await client.request("tools/list");
    });
    await client.server.stop();
    return time;
  });
  const size = {
    ours: `${list.tools.length} tools`,
    figure: Buffer.byteLength(JSON.stringify(list)) / 1000,
  };
  return [
    row("Spawn to `tools/list`", found),
    row("`tools/list` size", { ...size, unit: " KB", must: 10, goal: 7 }),
  ];
}

export async function launch(context) {
  const { rig, runtime } = context;
  const rounds = 15;
  // An agent for each round, since one that settles nothing is backed off.
  const command = ["sh", "-c", 'date +%s%3N > "$IAB_AGENT_NAME.started"'];
  const agents = Array.from(
    { length: rounds + 1 },
    (_, n) => ({ name: `agent-${n}`, launch: { command } }),
  );
  rig.write("roster.json", JSON.stringify(agents));
  const client = await new McpClient(rig, runtime).initialize();
  for (const { name } of agents) await client.ok("register_agent", { name });
  rig.iab(runtime, ["supervise"]);
  const found = await besideEmptyStart(context, rounds, async (round) => {
    const [agent, pushedAt] = [`agent-${round}`, Date.now()];
    await client.ok("push_task", {
      target_agent: agent,
      task_id: agent,
      payload: "work",
    });
    const file = join(rig.dir, `${agent}.started`);
    const startedAt = await eventually(
      "a launch",
      () => existsSync(file) && Number(readFileSync(file, "utf8")),
    );
    await eventually(
      "the run's end",
      async () =>
        JSON.parse(await client.ok("get_events", { agent })).filter((
          { event },
        ) => event === "wake").length >
          1,
    );
    await sleep(50);
    return startedAt - pushedAt;
  });
  return [row("Push to agent process started", found)];
}

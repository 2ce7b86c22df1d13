// A project whose agents are shell scripts, so that a test can hold one at a known point and kill it there.
import assert from "node:assert/strict";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { Session } from "../../lib/connect/session.ts";
import { processTable } from "../../lib/runner/process/process-table.ts";
import { endTree } from "../../lib/runner/process/process-tree.ts";
import { scratchProject } from "../support/product.ts";
import { eventually, test as anyTest } from "../support/scratch.ts";

export { eventually };

export function test(name, body) {
  return anyTest(name, { skip: process.platform === "win32" && "its agents are sh scripts" }, body);
}

// Every agent first notes its start, and any process of an earlier run of the same agent that is still alive.
const PRELUDE = `
me=$IAB_AGENT_NAME
for pid in $(cat "$RIG/$me.pids" 2>/dev/null); do
  if kill -0 $pid 2>/dev/null && ! grep -qs '^State:.Z' /proc/$pid/status; then echo $pid >> "$RIG/overlaps"; fi
done
track() { echo $1 >> "$RIG/$me.pids"; }
track $$
echo $IAB_RUN >> "$RIG/$me.starts"
mark() { echo "\${2:-$$}" >> "$RIG/$1"; }
gate() { while [ ! -e "$RIG/$1" ]; do sleep 0.1; done; }
claim() {
  claimed=$(iab claim $me --lease 10800)
  task=$(printf %s "$claimed" | sed -n 's/.*"task_id":"\\([^"]*\\)".*/\\1/p')
  attempt=$(printf %s "$claimed" | sed -n 's/.*"attempts":\\([0-9]*\\).*/\\1/p')
}
publish() { iab publish $me $task "\${1:-made by $IAB_RUN}" --attempt $attempt; }
`;

export const QUICK = "claim; publish";
/** Claims, starts a child, says so in `working`, and publishes once the gate `go` is open. */
export const GATED = "claim; sleep 600 & track $!; mark working; gate go; publish";

export function agent(name, script, launch = {}, entry = {}) {
  return { name, ...entry, launch: { command: ["sh", "-c", PRELUDE + script], ...launch } };
}

export function isAlive(pid) {
  return processTable.one(Number(pid)) !== undefined;
}

/** `scratchProject`, with a connection of the test's own to the same bus, to watch it without starting processes. */
export async function rig(t, agents, env = {}) {
  const project = scratchProject(t, { agents, env });
  project.env.RIG = project.root;
  const session = await Session.open({ env: project.env, cwd: project.dir, program: "iab" }, { warn() {} });
  t.defer(async () => {
    // Keepers and agents outlive whoever started them, but inherit this variable.
    await endTree({ marker: `RIG=${project.root}` }, 0);
    await session.close();
  });
  const { call } = session.bus;
  const path = (name) => join(project.root, name);
  const lines = (name) =>
    existsSync(path(name)) ? readFileSync(path(name), "utf8").split("\n").slice(0, -1) : [];
  const runs = (agent?) => call("runs", { agent, limit: 100 });
  const state = async (task_id) => (await call("progress", { task_id })).state;
  const events = async (event, filter = {}) =>
    (await call("events", { ...filter, limit: 1000 })).items.filter((item) => item.event === event);
  return {
    ...project,
    session,
    call,
    path,
    lines,
    runs,
    state,
    events,
    read: (name) => readFileSync(path(name), "utf8"),
    open: (gate) => writeFileSync(path(gate), ""),
    push: (agent, task_id, more = {}) => call("push", { agent, task_id, payload: `do ${task_id}`, ...more }),
    /** The nth line that an agent wrote with `mark`. */
    marked: (name, nth = 1) => eventually(`line ${nth} of ${name}`, () => lines(name)[nth - 1]),
    reaches: (id, wanted) => eventually(`${id} is ${wanted}`, async () => await state(id) === wanted),
    /** The agent's nth run, once its pid is on record. */
    running: (agent, nth = 1) =>
      eventually(`run ${nth} of ${agent} has a pid`, async () => {
        const run = (await runs(agent))[nth - 1];
        return run?.agent_pid && run;
      }),
    ended: (agent, nth = 1) =>
      eventually(`run ${nth} of ${agent} ends`, async () => {
        const run = (await runs(agent))[nth - 1];
        return run?.ended_at && run;
      }),
    /** A supervisor whose safety net is too slow to hide a missed signal. */
    async supervise(...words) {
      const supervisor = project.start("supervise", "--interval", "1h", ...words);
      const says = (pattern) =>
        eventually(
          `the supervisor says ${pattern}`,
          () => pattern.test(supervisor.stdout() + supervisor.stderr()),
        );
      await says(/supervising/);
      return { ...supervisor, says };
    },
    /** Takes the bus's write lock, as a writer that hangs would, and returns the function that frees it. */
    lockBus() {
      const database = new DatabaseSync(session.location.path);
      database.exec("PRAGMA busy_timeout = 60000; BEGIN IMMEDIATE");
      let held = true;
      const free = () => held && (held = false, database.close());
      t.defer(free);
      return free;
    },
    async assertDoneOnce(task_id) {
      assert.equal(await state(task_id), "done");
      assert.equal((await events("publish", { task_id })).length, 1);
      assert.deepEqual(lines("overlaps"), []);
    },
    assertAllGone: (agent) => assert.deepEqual(lines(`${agent}.pids`).filter(isAlive), []),
  };
}

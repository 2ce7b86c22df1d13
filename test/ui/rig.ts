import { join } from "node:path";
import { connectToStore } from "../../lib/connect/local.ts";
import { openSqlite } from "../../lib/store/sqlite.ts";
import { terminal } from "../cli/terminal.ts";
import { scratchProject } from "../support/product.ts";

/** A project whose bus the test also writes directly, at any time: `bus.now` is its clock if set. */
export async function projectWithBus(t, options) {
  const project = scratchProject(t, options);
  project.env.IAB_DB = join(project.root, "bus.db");
  const bus = {};
  const clock = () => bus.now ?? Date.now();
  const connection = connectToStore(await openSqlite(project.env.IAB_DB, { clock, sync: "normal" }));
  t.defer(() => connection.close());
  bus.call = (name, input, claims) =>
    connection.call({ program: "iab", role: "admin", roster: [], ...claims }, name, input);
  return { project, bus };
}

/** Registers the agent, and has it fail a new task. */
export async function failTask({ call }, agent, task_id, reason = "no") {
  await call("register", { name: agent });
  await call("push", { agent, task_id, payload: `Do ${task_id}` });
  await call("claim", { agent, task_id });
  await call("publish", { agent, task_id, content: `ERROR: ${reason}` });
}

/** Opens the run `r1` for an agent that has a task waiting. No process stands behind it. */
export async function beginRun({ call }, agent) {
  const launch = { wakeOn: ["task"], maxWakesPerHour: 9, graceSeconds: 0, timeoutSeconds: 600 };
  const keeper = { host: "desk", keeper_pid: 1, keeper_birth: "0", log: "r1.log" };
  await call("beginRun", { id: "r1", agent, ...keeper }, { roster: [{ name: agent, launch }] });
}

/** Returns a function that gives what a command shows in a terminal, with single spaces in place of its layout. */
export function screenOf(t, project) {
  const open = terminal(t, project);
  return async (...words) => {
    const view = open(words);
    await view.shows(/^exit \d/m);
    return view.screen("-S", "-").replace(/\s+/g, " ");
  };
}

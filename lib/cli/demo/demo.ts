import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { BusError } from "../../base/errors.ts";
import { SECOND } from "../../base/time.ts";
import type { JournalEvent } from "../../bus/journal.ts";
import { type Bus, journalEnd } from "../../connect/bus.ts";
import { Session } from "../../connect/session.ts";
import { ownCommand } from "../../launch/shim.ts";
import type { Surroundings } from "../../project/project.ts";
import type { Invocation } from "../invocation.ts";
import { say, warn } from "../output.ts";
import { demoRoster, PLAN } from "./plan.ts";

const GIVE_UP_AFTER = 120 * SECOND;

/** Lets another view follow the demo's bus. */
export interface Audience {
  /** How long each task takes, so that it can be watched. */
  thinkingMs: number;
  /** Before the first push. */
  arrive(session: Session, interruption: AbortSignal): Promise<void>;
  /** After the last result. */
  linger(interruption: AbortSignal): Promise<void>;
  /** Before the folder is removed, however the demo ended. */
  leave(): Promise<void>;
}

export async function runDemo(invocation: Invocation, audience?: Audience): Promise<void> {
  const interruption = invocation.interruption();
  const folder = mkdtempSync(join(tmpdir(), "iab-demo-"));
  const surroundings = surroundingsIn(folder, invocation.program);
  const pace = audience ? ["--thinking-ms", String(audience.thinkingMs)] : [];
  writeFileSync(
    surroundings.env.IAB_ROSTER!,
    JSON.stringify(demoRoster([...ownCommand(), "demo-agent", ...pace])),
  );
  const session = await Session.open(surroundings, { warn });
  const supervisor = start(surroundings, "supervise");
  try {
    say("iab demo: a real bus and supervisor in a temporary folder.");
    say("The three agents are scripted and the costs made up: no model is called.\n");
    await audience?.arrive(session, interruption);
    if (!interruption.aborted) await play(session, interruption);
    if (!interruption.aborted) {
      say(`\nOK: all ${PLAN.length} tasks are done. For your own agents: ${invocation.program} init`);
      await audience?.linger(interruption);
    }
  } finally {
    await audience?.leave();
    await session.bus.call("pause", {});
    // On this signal it waits for its keepers, also one that has yet to open the bus and would recreate it.
    supervisor.child.kill("SIGINT");
    await supervisor.ended;
    await endRuns(session.bus);
    await session.close();
    // Unlike rmSync, this retries on Windows while the last keeper is still exiting.
    await rm(folder, { recursive: true, force: true, maxRetries: 10 });
  }
}

/** None of the user's own settings, so that the demo can never touch their bus. */
function surroundingsIn(folder: string, program: string): Surroundings {
  const inherited = Object.entries(process.env).filter(([name]) => !/^(IAB|ORCHESTRATOR)_/.test(name));
  const own = { IAB_HOME: folder, IAB_DB: join(folder, "bus.db"), IAB_ROSTER: join(folder, "roster.json") };
  return { env: { ...Object.fromEntries(inherited), ...own }, cwd: folder, program };
}

function start({ env, cwd }: Surroundings, ...words: string[]) {
  const [runtime, ...args] = ownCommand();
  const child = spawn(runtime!, [...args, ...words], { env, cwd, stdio: "ignore", windowsHide: true });
  return { child, ended: once(child, "exit") };
}

async function play({ bus, surroundings }: Session, interruption: AbortSignal): Promise<void> {
  const type = async (shown: string, ...words: string[]) => {
    say(`$ iab ${shown}`);
    const [exitCode] = await start(surroundings, ...words).ended;
    if (exitCode !== 0 && !interruption.aborted) {
      throw new BusError("conflict", `the demo's "iab ${shown}" failed. Try: iab doctor`);
    }
  };
  const startedAt = Date.now();
  say("$ iab supervise &");
  for (const { agent, id, flags, payload } of PLAN) {
    await type(["push", agent, id, `"${payload}"`, ...flags].join(" "), "push", agent, id, payload, ...flags);
  }
  say("");
  let [seq, done] = [0, 0];
  while (!interruption.aborted && (done < PLAN.length || (await bus.call("openRuns", {})).length > 0)) {
    if (Date.now() - startedAt > GIVE_UP_AFTER) {
      throw new BusError("conflict", "the demo did not finish. Try: iab doctor");
    }
    for (
      const event of (await bus.call("waitEvents", { since_seq: seq, timeout_seconds: 1 }, interruption))
        .items
    ) {
      seq = event.seq;
      const line = await narrate(bus, event);
      if (line) {
        say(
          `${((Date.parse(event.at) - startedAt) / SECOND).toFixed(2).padStart(5)} s  ${
            event.agent?.padEnd(9)
          }  ${line}`,
        );
      }
      if (event.event === "publish") done++;
      if (!isCrash(event)) continue;
      say(`${"".padEnd(20)}its task waits 30 s, so that a crash loop cannot burn money; the demo will not:`);
      await type(`resume ${event.agent}`, "resume", event.agent!);
    }
  }
}

function isCrash({ event, data }: JournalEvent): boolean {
  return event === "wake" && data?.phase === "end" && data.outcome === "failed";
}

async function narrate(bus: Bus, entry: JournalEvent): Promise<string | undefined> {
  const { event, task_id, data, detail } = entry;
  if (event === "wake" && data?.phase === "end" && isCrash(entry)) return `crashed (${data.tally.report})`;
  if (event === "wake" && data?.phase === "start") return "is asleep, so it is launched (scripted)";
  if (event === "claim") return `claims ${task_id}, attempt ${data?.attempt}`;
  if (event === "expire") return `loses ${task_id}, which is queued again`;
  if (event === "publish") {
    return `publishes ${task_id}: ${(await bus.call("result", { task_id: task_id! })).content}`;
  }
  if (event === "unblock") return `may start ${task_id}: all that it waited for is done`;
  if (event === "handover") return `takes over ${task_id} ${detail}`;
  if (event === "budget" && data?.change === "spent") return `stops: ${detail}`;
  return undefined;
}

/** A run outlives a supervisor that was killed, as it is on Windows, and must not outlive the demo. */
async function endRuns(bus: Bus): Promise<void> {
  for (let tries = 0; tries < 20; tries++) {
    const seq = await journalEnd(bus);
    const open = await bus.call("openRuns", {});
    if (open.length === 0) return;
    for (const { id } of open) await bus.call("stopRun", { id, reason: "the demo ended" });
    await bus.call("waitEvents", { since_seq: seq, timeout_seconds: 0.5 });
  }
}

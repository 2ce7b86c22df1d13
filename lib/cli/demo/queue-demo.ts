// The demo for a machine without git: tasks, a supervisor, a crash and a spent budget.
import type { JournalEvent } from "../../bus/journal.ts";
import type { Bus } from "../../bus/client.ts";
import type { Session } from "../../connect/session.ts";
import { say } from "../output.ts";
import { queueRoster, TASKS } from "./queue-script.ts";
import { type Demo, demoFailed, GIVE_UP_AFTER, sayAt, startIab } from "./stage.ts";

export const queueDemo: Demo = {
  taskCount: TASKS.length,
  files: (agent) => ({ "roster.json": JSON.stringify(queueRoster(agent)) }),
  async play(session, interruption) {
    const supervisor = startIab(session.surroundings, "supervise");
    try {
      await pushAndWatch(session, interruption);
    } finally {
      await session.bus.call("pause", {});
      // On this signal it waits for its keepers, also one that has yet to open the bus and would recreate it.
      supervisor.child.kill("SIGINT");
      await supervisor.ended;
    }
  },
};

async function pushAndWatch({ bus, surroundings }: Session, interruption: AbortSignal): Promise<void> {
  const type = async (shown: string, ...words: string[]) => {
    say(`$ iab ${shown}`);
    const [exitCode] = await startIab(surroundings, ...words).ended;
    if (exitCode !== 0 && !interruption.aborted) throw demoFailed(`could not run "iab ${shown}"`);
  };
  const startedAt = Date.now();
  say("$ iab supervise &");
  for (const { agent, id, flags, payload } of TASKS) {
    await type(["push", agent, id, `"${payload}"`, ...flags].join(" "), "push", agent, id, payload, ...flags);
  }
  say("");
  let [seq, done] = [0, 0];
  while (!interruption.aborted && (done < TASKS.length || (await bus.call("openRuns", {})).length > 0)) {
    if (Date.now() - startedAt > GIVE_UP_AFTER) throw demoFailed("did not finish");
    const { items } = await bus.call("waitEvents", { since_seq: seq, timeout_seconds: 1 }, interruption);
    for (const event of items) {
      seq = event.seq;
      const line = await narrate(bus, event);
      if (line) sayAt(event, startedAt, event.agent ?? "", line);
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

import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { aborted, SECOND, sleep } from "../../base/time.ts";
import { type Bus, journalEnd } from "../../bus/client.ts";
import { Session } from "../../connect/session.ts";
import { findGit } from "../../git/git.ts";
import { ownCommand } from "../../runner/shim.ts";
import type { Surroundings } from "../../project/project.ts";
import type { PageServer } from "../../ui/server.ts";
import type { Invocation } from "../invocation.ts";
import { say, warn } from "../output.ts";
import { planDemo } from "./plan-demo.ts";
import { playPlanAgent } from "./plan-script.ts";
import { playQueueAgent } from "./queue-script.ts";
import { queueDemo } from "./queue-demo.ts";

/** How long each task takes on the page, so that it can be watched. */
const WATCHABLE_MS = 2.5 * SECOND;

export async function runDemo(invocation: Invocation, onPage: boolean): Promise<void> {
  const interruption = invocation.interruption();
  const git = await findGit(process.env, tmpdir()).catch(() => undefined);
  const demo = git ? planDemo(git) : queueDemo;
  const folder = mkdtempSync(join(tmpdir(), "iab-demo-"));
  const surroundings = surroundingsIn(folder, invocation.program);
  const pace = onPage ? ["--thinking-ms", String(WATCHABLE_MS)] : [];
  mkdirSync(surroundings.cwd);
  for (const [name, content] of Object.entries(demo.files([...ownCommand(), "demo-agent", ...pace]))) {
    writeFileSync(join(surroundings.cwd, name), content);
  }
  const session = await Session.open(surroundings, { warn });
  let page: PageServer | undefined;
  try {
    say(
      git
        ? "iab demo: a real plan in a temporary repository."
        : "iab demo: a real bus and supervisor in a temporary folder. With git 2.38 or later, it would show a plan.",
    );
    say("The three agents are scripted and the costs made up: no model is called.\n");
    if (onPage) {
      page = await (await import("../../ui/server.ts")).servePage(session);
      say(`Open this page, and the work starts: ${page.url}\n`);
      await Promise.race([page.visited, aborted(interruption)]);
      await sleep(SECOND / 2, interruption);
    }
    if (!interruption.aborted) await demo.play(session, interruption);
    if (interruption.aborted) return;
    say(`\nOK: all ${demo.taskCount} tasks are done. For your own agents: ${invocation.program} init`);
    if (!page) return;
    say("The page stays up until Ctrl-C.");
    await aborted(interruption);
  } finally {
    await page?.close();
    await endRuns(session.bus);
    await session.close();
    // Unlike rmSync, this retries on Windows while the last keeper is still exiting.
    await rm(folder, { recursive: true, force: true, maxRetries: 10 });
  }
}

/** One of the scripted agents. */
export async function playAgent(invocation: Invocation, thinkingMs = 250): Promise<string> {
  if (!process.env.IAB_STEP) return await playQueueAgent(thinkingMs);
  const { message, exitCode = 0 } = await playPlanAgent(thinkingMs);
  invocation.exitCode = exitCode;
  return message;
}

/** None of the user's own settings, so that the demo can never touch their bus. */
function surroundingsIn(folder: string, program: string): Surroundings {
  const inherited = Object.entries(process.env).filter(([name]) => !/^(IAB|ORCHESTRATOR)_/.test(name));
  const cwd = join(folder, "shop");
  const own = { IAB_HOME: folder, IAB_DB: join(folder, "bus.db"), IAB_ROSTER: join(cwd, "roster.json") };
  return { env: { ...Object.fromEntries(inherited), ...own }, cwd, program };
}

/** A run outlives a starter that was killed, as it is on Windows, and must not outlive the demo. */
async function endRuns(bus: Bus): Promise<void> {
  for (let tries = 0; tries < 20; tries++) {
    const seq = await journalEnd(bus);
    const open = await bus.call("openRuns", {});
    if (open.length === 0) return;
    for (const { id } of open) await bus.call("stopRun", { id, reason: "the demo ended" });
    await bus.call("waitEvents", { since_seq: seq, timeout_seconds: 0.5 });
  }
}

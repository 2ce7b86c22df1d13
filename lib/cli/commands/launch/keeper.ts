import { createInterface } from "node:readline";
import { messageOf } from "../../../base/errors.ts";
import { busFor, type Connection, untilAvailable } from "../../../bus/client.ts";
import { connect } from "../../../connect/open.ts";
import { type DraftJob, draftRun } from "../../../plans/draft/draft-run.ts";
import type { StepJob } from "../../../plans/serve/step-job.ts";
import { stepRun } from "../../../plans/serve/step-run.ts";
import type { Job } from "../../../runner/keeper/job.ts";
import { keep, type KeeperNews, toLine } from "../../../runner/keeper/keeper.ts";
import { queueRun } from "../../../runner/keeper/queue-run.ts";
import type { Invocation } from "../../invocation.ts";
import { STDOUT, writeExactly } from "../../output.ts";

/** Executes one run per line of standard input, one after another, until the input ends. */
export async function runKeeper(invocation: Invocation): Promise<void> {
  const stop = invocation.signal("SIGINT", "SIGTERM", "SIGHUP");
  let connection: Connection | undefined;
  try {
    for await (const line of createInterface({ input: process.stdin, signal: stop })) {
      const job: Job | StepJob | DraftJob = JSON.parse(line);
      connection ??= await untilAvailable(() => connect(job.location, process.env), stop);
      const bus = busFor(connection, () => job.caller);
      if ("draft" in job) await keep(bus, job, draftRun(bus, job), stop, tell);
      else if ("offer" in job) await keep(bus, job, stepRun(bus, job), stop, tell);
      else await keep(bus, job, queueRun(bus, job), stop, tell);
      if (stop.aborted) break;
    }
  } catch (error) {
    tell({ kind: "error", message: messageOf(error) });
    invocation.exitCode = 1;
  } finally {
    await connection?.close();
  }
}

function tell(news: KeeperNews): void {
  try {
    writeExactly(STDOUT, toLine(news));
  } catch {
    // The process that started this keeper has died, which changes nothing for the run.
  }
}

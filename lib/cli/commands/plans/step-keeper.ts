import { createInterface } from "node:readline";
import { messageOf } from "../../../base/errors.ts";
import { busFor, type Connection, untilAvailable } from "../../../bus/client.ts";
import { connect } from "../../../connect/open.ts";
import type { StepJob } from "../../../plans/serve/step-job.ts";
import { StepKeeper, type StepNews } from "../../../plans/serve/step-keeper.ts";
import type { Invocation } from "../../invocation.ts";
import { tellStarter } from "../../output.ts";

/** Takes a step for each line of its input, and ends when that does. */
export async function runStepKeeper(invocation: Invocation): Promise<void> {
  const stop = invocation.signal("SIGINT", "SIGTERM", "SIGHUP");
  const keeper = new StepKeeper(stop);
  let connection: Connection | undefined;
  try {
    for await (const line of createInterface({ input: process.stdin, signal: stop })) {
      const job: StepJob = JSON.parse(line);
      connection ??= await untilAvailable(() => connect(job.location, process.env), stop);
      await keeper.keep(busFor(connection, () => job.caller), job, tell);
      if (stop.aborted) break;
      tell({ idle: true });
    }
  } catch (error) {
    tell({ error: messageOf(error) });
    invocation.exitCode = 1;
  } finally {
    await connection?.close();
  }
}

const tell: (news: StepNews) => void = tellStarter;

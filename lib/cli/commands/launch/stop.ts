import { monotonicMs, SECOND } from "../../../base/time.ts";
import { listSome } from "../../../base/words.ts";
import { journalEnd } from "../../../bus/client.ts";
import { recoverRuns } from "../../../runner/supervisor/recovery.ts";
import { hostOf } from "../../../runner/supervisor/wake.ts";
import type { Invocation } from "../../invocation.ts";

const STOP_WAIT = 20 * SECOND;

export async function runStop(invocation: Invocation, address: string): Promise<string> {
  const session = await invocation.session();
  const { bus } = session;
  let seq = await journalEnd(bus);
  const { agent, run, runs } = await bus.call("stop", { agent: address });
  const paused = `${agent} is paused until: ${invocation.program} resume ${agent}`;
  if (runs.length === 0) return `OK: no run was open. ${paused}`;
  let open = runs;
  for (const deadline = monotonicMs() + STOP_WAIT; monotonicMs() < deadline;) {
    await recoverRuns(session, hostOf(session));
    open = (await bus.call("openRuns", {})).map(({ id }) => id).filter((id) => runs.includes(id));
    if (open.length === 0) {
      return `OK: ${runs.length > 1 ? `runs ${listSome(runs)} have` : `run ${run} has`} ended. ${paused}`;
    }
    ({ seq } = await bus.call("waitEvents", { since_seq: seq, limit: 1, timeout_seconds: 1 }));
  }
  return `OK: run ${open[0]} will end when its keeper, which has not answered yet, does. ${paused}`;
}

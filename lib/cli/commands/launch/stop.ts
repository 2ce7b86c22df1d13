import { SECOND } from "../../../base/time.ts";
import { journalEnd } from "../../../connect/bus.ts";
import { recoverRuns } from "../../../launch/supervisor/recovery.ts";
import { hostOf } from "../../../launch/supervisor/wake.ts";
import type { Invocation } from "../../invocation.ts";

const STOP_WAIT = 20 * SECOND;

export async function runStop(invocation: Invocation, address: string): Promise<string> {
  const session = await invocation.session();
  const { bus } = session;
  let seq = await journalEnd(bus);
  const { agent, run: id } = await bus.call("stop", { agent: address });
  const paused = `${agent} is paused until: ${invocation.program} resume ${agent}`;
  if (id === null) return `OK: no run was open. ${paused}`;
  for (const deadline = performance.now() + STOP_WAIT; performance.now() < deadline;) {
    await recoverRuns(bus, hostOf(session));
    if ((await bus.call("readRun", { id })).ended_at) return `OK: run ${id} has ended. ${paused}`;
    ({ seq } = await bus.call("waitEvents", { since_seq: seq, agent, limit: 1, timeout_seconds: 1 }));
  }
  return `OK: run ${id} will end when its keeper, which has not answered yet, does. ${paused}`;
}

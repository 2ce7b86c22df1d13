import { sleep } from "../../base/time.ts";
import { LISTENER_LEASE } from "../../bus/agents/presence.ts";

/** Keeps this process on one of the bus's lists until `until` aborts. A report that fails stops nothing. */
export async function stayListed(
  report: (leaving: boolean) => Promise<unknown>,
  until: AbortSignal,
): Promise<void> {
  while (!until.aborted) {
    await report(false).catch(() => {});
    await sleep(LISTENER_LEASE * 2 / 3, until);
  }
  await report(true).catch(() => {});
}

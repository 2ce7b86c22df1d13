import { hasCode } from "../base/errors.ts";
import { SECOND, sleep } from "../base/time.ts";

/**
 * For a process's first call. It waits for a bus that does not answer, as at boot, when the hub or the database
 * may come up later. A bus that needs a repair is still an error, since no work is at stake yet.
 */
export async function untilAvailable<T>(
  attempt: () => Promise<T>,
  stop: AbortSignal,
  onOutage?: (error: unknown) => void,
): Promise<T> {
  for (let told = false;; told = true) {
    try {
      return await attempt();
    } catch (error) {
      if (!hasCode(error, "unavailable") || stop.aborted) throw error;
      if (!told) onOutage?.(error);
      await sleep(SECOND, stop);
    }
  }
}

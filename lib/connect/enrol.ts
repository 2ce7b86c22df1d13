import { hasCode } from "../base/errors.ts";
import { harnessOf, normalName } from "../base/names.ts";
import { closest } from "../base/words.ts";
import type { Session } from "./session.ts";

/**
 * For a process that serves under a name: registers it if neither the bus nor the roster knows it, and its model.
 * Returns a warning if the name looks like a slip for another.
 */
export async function enrol(
  { bus, caller }: Session,
  address: string,
  model: string | undefined,
): Promise<string | undefined> {
  const known = await bus.call("signals", { agent: address }).then(({ agent }) => agent, (error) => {
    if (!hasCode(error, "not_found")) throw error;
  });
  if (known) {
    if (model !== undefined) await bus.call("register", { name: known, model });
    return undefined;
  }
  const others = (await bus.call("presence", {})).map(({ agent }) => agent);
  // A queue under the bare name would take the work of every workspace's instance.
  const isInstance = caller.workspace && others.some((other) => harnessOf(other) === normalName(address));
  const { agent } = await bus.call("register", {
    name: isInstance ? `${address}@${caller.workspace}` : address,
    model,
  });
  const [meant] = closest(agent, others, 1);
  return meant && `${agent} was not known, and is now registered. Did you mean ${meant}?`;
}

// A wait for signals, as `watch` and `wait_signal` offer it.
import { BusError } from "../base/errors.ts";
import type { InputOf } from "../bus/operations.ts";
import type { Bus } from "../bus/client.ts";

export interface Watch extends Omit<InputOf<"waitSignal">, "agent"> {
  /** Each may be a list with commas. */
  agents: string[];
  /** Ignores what waits already. */
  new?: boolean;
}

/** One agent's snapshot, or for several `{signalled, by, since}`. */
export async function watch(bus: Bus, { agents: given, new: onlyNew, ...wait }: Watch, signal?: AbortSignal) {
  const agents = given.flatMap((names) => names.split(",")).filter((name) => name.trim() !== "");
  const [agent = ""] = agents;
  if ((onlyNew || wait.since !== undefined) && wait.on === "task") {
    throw new BusError("usage", "new and since do not go with a wait for tasks only. Leave one of them out.");
  }
  // Take the cursor here, so that a wait retried after an outage counts from the same moment.
  if (onlyNew) wait.since ??= (await bus.call("signals", { agent })).since;
  return agents.length > 1
    ? bus.call("waitSignals", { agents, ...wait }, signal)
    : bus.call("waitSignal", { agent, ...wait }, signal);
}

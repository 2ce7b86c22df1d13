import { hasCode } from "../../base/errors.ts";
import { listSome } from "../../base/words.ts";
import type { RunReport } from "../../bus/runs/rows.ts";
import type { Bus } from "../../bus/client.ts";
import type { Ending } from "./execute.ts";

/** What a hub of the first release can record for each later outcome. */
const RELEASED_OUTCOMES: Partial<Record<Ending["outcome"], Ending["outcome"]>> = {
  stalled: "timeout",
  limited: "failed",
  signed_out: "failed",
};

/** Closes a run, with as much of its ending as the bus understands. */
export async function endRun(bus: Bus, id: string, ending: Ending): Promise<RunReport> {
  const { outcome, detail, words, denied, cost_usd, tokens, gave_up } = ending;
  try {
    return await bus.call("endRun", { id, ...ending });
  } catch (error) {
    // An older hub calls a new input unsupported, but a new value an error of usage.
    if (!hasCode(error, "unsupported", "usage")) throw error;
    return bus.call("endRun", {
      id,
      cost_usd,
      tokens,
      gave_up,
      outcome: RELEASED_OUTCOMES[outcome] ?? outcome,
      detail: [detail, words, denied && `denied ${listSome(denied)}`].filter(Boolean).join("; "),
    });
  }
}

// What `plan check` says that a plan will cost.
import { plural } from "../../base/words.ts";
import type { ReplyOf } from "../../bus/operations.ts";
import { costText } from "../../status/wording/display.ts";

export type Forecast = ReplyOf<"forecastPlan">;

export function describeForecast(kinds: Forecast): string {
  const total = kinds.reduce((sum, { runs }) => sum + runs, 0);
  if (total === 0) return "no task is left to pay for";
  const past = kinds.filter(({ mean_usd }) => mean_usd !== null)
    .map((each) => `${each.kind} ${costText({ ...each, cost_usd: each.mean_usd })}`);
  return [
    `at least ${plural(total, "paid run")}: ${kinds.map(({ runs, kind }) => `${runs} ${kind}`).join(", ")}`,
    past.length > 0
      ? `on this bus one has cost on average: ${past.join(", ")}`
      : "none has a cost on this bus yet",
  ].join("\n");
}

// How many paid runs a plan takes at least, and what such runs have cost on this bus.
import * as v from "valibot";
import { toUsd } from "../../bus/budgets/accounts.ts";
import { operation } from "../../bus/operation.ts";
import { pushPlan } from "./push.ts";

/** Only the latest steps are read, so that the figures follow the models and prices in use. */
const STEPS_READ = 1000;

/** `tasks` is the number that are still to run. `mean_usd` is null if no such run of these agents had a cost. */
export const forecastPlan = operation({
  input: v.object({ terms: pushPlan.input.entries.terms, tasks: v.number() }),
  access: "paired",
  mode: "read",
  async run(tx, _caller, { terms, tasks }) {
    const past = await tx.all<{ kind: string; agent: string; cost_micro: number; estimated: number }>(
      `SELECT CASE WHEN s.task_seq IS NULL THEN 'final review' ELSE s.kind END AS kind, s.agent, r.cost_micro,
         r.estimated
       FROM (SELECT * FROM steps ORDER BY seq DESC LIMIT ${STEPS_READ}) s CROSS JOIN runs r
       WHERE r.id = s.run_id AND r.outcome = 'ok' AND r.cost_micro IS NOT NULL`,
    );
    const least = {
      work: tasks,
      review: terms.review === "human" || terms.review === "off" ? 0 : tasks,
      "final review": Number(tasks > 0 && !!terms.final_review),
    };
    return Object.entries(least).filter(([, runs]) => runs > 0).map(([kind, runs]) => {
      const alike = past.filter((run) => run.kind === kind && terms.agents.includes(run.agent));
      const total = alike.reduce((sum, run) => sum + run.cost_micro, 0);
      const mean_usd = alike.length > 0 ? toUsd(Math.round(total / alike.length)) : null;
      return { kind, runs, mean_usd, cost_is_estimate: alike.some((run) => run.estimated) };
    });
  },
});

// How many paid runs a plan takes at least, and what such runs have cost on this bus.
import * as v from "valibot";
import { toUsd } from "../../bus/budgets/accounts.ts";
import { operation } from "../../bus/operation.ts";
import { label } from "../../bus/schemas.ts";
import { isSettled } from "../../bus/tasks/rows.ts";
import { pushPlan } from "./push.ts";
import { tasksOfPlan } from "./tables.ts";

/** Only the latest steps are read, so that the figures follow the models and prices in use. */
const STEPS_READ = 1000;

/** `mean_usd` is null if no such run of these agents had a cost. */
export const forecastPlan = operation({
  input: v.object({
    ...v.pick(pushPlan.input, ["name", "terms"]).entries,
    tasks: v.array(v.object({ id: label })),
  }),
  access: "paired",
  mode: "read",
  async run(tx, _caller, { name, terms, tasks }) {
    const settled = (await tasksOfPlan(tx, name)).filter(({ task }) => isSettled(task)).map(({ key }) => key);
    const left = tasks.filter(({ id }) => !settled.includes(id)).length;
    const past = await tx.all<{ kind: string; agent: string; cost_micro: number; estimated: number }>(
      `SELECT CASE WHEN s.task_seq IS NULL THEN 'final review' ELSE s.kind END AS kind, s.agent, r.cost_micro,
         r.estimated
       FROM (SELECT * FROM steps ORDER BY seq DESC LIMIT ${STEPS_READ}) s CROSS JOIN runs r
       WHERE r.id = s.run_id AND r.outcome = 'ok' AND r.cost_micro IS NOT NULL`,
    );
    const least = {
      work: left,
      review: terms.review === "human" || terms.review === "off" ? 0 : left,
      "final review": Number(left > 0 && !!terms.final_review),
    };
    return Object.entries(least).filter(([, runs]) => runs > 0).map(([kind, runs]) => {
      const alike = past.filter((run) => run.kind === kind && terms.agents.includes(run.agent));
      const total = alike.reduce((sum, run) => sum + run.cost_micro, 0);
      const mean_usd = alike.length > 0 ? toUsd(Math.round(total / alike.length)) : null;
      return { kind, runs, mean_usd, cost_is_estimate: alike.some((run) => run.estimated) };
    });
  },
});

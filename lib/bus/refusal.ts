import type { Caused, SpentCap } from "./causes.ts";
import type { Why } from "./reports/why.ts";
import type { TaskState } from "./tasks/rows.ts";

export interface RefusalCauses {
  budget_spent: { agent: string; cap: SpentCap };
  cost_unknown: { agent: string };
  not_claimable: { task_id: string; why: Why };
  no_result: { task_id: string; state: TaskState; why: Why };
}

/** A conflict that is explained by the state of a task or a budget. The dispatcher has it put into words. */
export class Refusal extends Error {
  readonly reason: Caused<RefusalCauses>;

  constructor(reason: Caused<RefusalCauses>) {
    super(reason.cause);
    this.reason = reason;
  }
}

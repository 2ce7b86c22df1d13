import type { Reason, SpentCap } from "./causes.ts";
import type { Why } from "./tasks/why.ts";
import type { TaskStatus } from "./tasks/rows.ts";

export interface RefusalCauses {
  budget_spent: { agent: string; cap: SpentCap };
  cost_unknown: { agent: string };
  not_claimable: { task_id: string; why: Why };
  no_result: { task_id: string; state: TaskStatus; why: Why };
}

/** A conflict that is explained by the state of a task or a budget. The dispatcher has it put into words. */
export class Refusal extends Error {
  readonly reason: Reason<RefusalCauses>;

  constructor(reason: Reason<RefusalCauses>) {
    super(reason.cause);
    this.reason = reason;
  }
}

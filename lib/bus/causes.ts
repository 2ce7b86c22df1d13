// The bus explains itself in data. `reply/` turns the data into sentences and shell commands.

/** From a table of each cause's facts, the union of `{cause, facts}`. */
export type Caused<Facts> = { [Cause in keyof Facts]: { cause: Cause; facts: Facts[Cause] } }[keyof Facts];

/** What a person can do next. */
export type Action =
  | {
    kind: "show" | "read_result" | "await_result" | "requeue" | "reassign" | "answer" | "approve";
    task_id: string;
  }
  | { kind: "claim" | "wake" | "check_launch" | "list_runs" | "list_claims" | "reset_budget"; agent: string }
  | { kind: "resume"; agent: string | null }
  | { kind: "list_tasks"; state: string }
  | { kind: "read_log"; run: string }
  | { kind: "show_plan"; name: string }
  | { kind: "run_plan"; source: string[] }
  | { kind: "leave_branch"; path: string }
  | { kind: "supervise" };

/** A cap that has been reached. `until` is null if it never renews. */
export interface SpentCap {
  cap_usd: number | null;
  until: string | null;
}

/** A vendor has refused an agent's client. `until` is when it is tried again. */
export interface VendorLimit {
  kind: "limited" | "signed_out";
  /** The client's own. */
  words: string | null;
  until: string | null;
}

/** What waits for an agent. */
export interface LaunchSignal {
  tasks: number;
  message?: "notification" | "broadcast";
  /** The kind of step, for a run of a plan. */
  step?: string;
}

/** Why an agent is launched, or is not. */
export interface LaunchCauses {
  signal: LaunchSignal;
  other_host: { host: string; asker: string };
  run_open: { run: string };
  lease_held: Record<never, never>;
  /** Its last run was an ordinary one, and a plan has a step for it. */
  plans_turn: Record<never, never>;
  no_signal: Record<never, never>;
  budget: SpentCap;
  /** The open runs are expected to use up what is left of the cap. */
  budget_reserved: { cap_usd: number | null };
  vendor_limit: VendorLimit;
  pause: { whole_bus: boolean };
  backoff: { until: string; fruitless_runs: number };
  grace: { until: string };
  loop_breaker: { limit: number; until: string | null };
}

export type LaunchReason = Caused<LaunchCauses>;

/** Why a lease ended without a result. */
export type ReturnCause = { cause: "timeout" | "released" } | { cause: "run_ended"; run: string };

/** Why a run was asked to stop. */
export type StopCause =
  | { cause: "operator" }
  | { cause: "cancelled" | "requeued" | "settled"; task_id: string }
  | { cause: "asked"; reason: string };

export type RunOutcome =
  | "ok"
  | "idle"
  | "failed"
  | "timeout"
  | "stalled"
  | "stopped"
  | "lost"
  | "not_started"
  | VendorLimit["kind"];

/** What the bus found when it closed a run. */
export interface RunTally {
  /** How the run's keeper described the end, such as `exit 1`. Null if the keeper went silent. */
  report: string | null;
  /** The client's own words on a failure, or the last line of another program's error output. */
  words?: string;
  /** The tools that the client refused its agent. */
  denied?: string[];
  host: string;
  settled: number;
  /** The tasks that it had claimed and not finished. */
  left: string[];
  work_waits: boolean;
  /** Set for a step of a plan, which settles nothing itself. */
  step?: { kind: string; task_id: string };
}

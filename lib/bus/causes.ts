// The reasons that the bus gives for what it does, as data. `wording/` turns them into sentences and shell commands.

/** Turns a table of causes and their facts into the union of `{cause, facts}`. */
export type Reason<Facts> = { [Cause in keyof Facts]: { cause: Cause; facts: Facts[Cause] } }[keyof Facts];

/** What a person can do next. */
export type Action =
  | {
    kind: "show" | "read_result" | "await_result" | "requeue" | "reassign" | "cancel" | "answer";
    task_id: string;
  }
  | { kind: "approve"; task_id: string; commit?: string }
  | { kind: "claim" | "wake" | "check_launch" | "list_runs" | "list_claims" | "reset_budget"; agent: string }
  | { kind: "resume"; agent: string | null }
  | { kind: "list_tasks"; state: string }
  | { kind: "read_log"; run: string }
  | { kind: "show_plan" | "update_plan"; name: string }
  | { kind: "run_plan"; source: string[] }
  | { kind: "leave_branch"; path: string }
  | { kind: "adopt" | "supervise_in"; folder: string }
  | { kind: "supervise" | "accept_roster" | "doctor" };

/** A change to a roster that lets more money be spent, or something else be run. A null is no limit, or no estimate. */
export type Loosening =
  | {
    key: "budget_cap_usd" | "max_wakes_per_hour" | "cost_per_run_usd";
    agent: string;
    from: number | null;
    to: number | null;
  }
  | { key: "budget_period"; agent: string; from: string; to: string }
  | { key: "max_runs"; agent: null; from: number; to: number }
  /** `own_budget` takes an instance out of its harness's cap, and `launch` adds an agent that can be launched. */
  | { key: "own_budget" | "launch"; agent: string }
  /** A change to a command or the like, in a launch block or at the top level. It is not run until it is accepted. */
  | { key: "what_runs"; agent: string | null; name: string };

/** A cap that has been reached. `until` is null if it never renews. */
export interface SpentCap {
  cap_usd: number | null;
  until: string | null;
}

/** A vendor has refused an agent's client, or cannot be reached. `until` is when it is tried again. */
export interface VendorLimit {
  kind: "limited" | "signed_out" | "unreachable";
  /** The client's error message. */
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
  /** The instance was registered under another project's roster. */
  other_roster: { machine: string; folder: string };
  /** Its launch block is new or changed, and waits for the operator. */
  edit_waits: Record<never, never>;
  machine_full: { host: string; max_runs: number };
  /** The launch was due, and could not be prepared. Only a supervisor can find that out. */
  launch_fault: { problem: string };
  run_open: { run: string };
  lease_held: Record<never, never>;
  /** Its last run was an ordinary one, and a plan has a step for it. */
  plans_turn: Record<never, never>;
  no_signal: Record<never, never>;
  /** Its tasks have not waited for `after_seconds` yet. */
  too_early: { until: string };
  budget: SpentCap;
  /** The open runs are expected to use up what is left of the cap. */
  budget_reserved: { cap_usd: number | null };
  vendor_limit: VendorLimit;
  pause: { whole_bus: boolean };
  backoff: { until: string; fruitless_runs: number };
  grace: { until: string };
  /** `maker` is the agent whose limit it is, if a run of that agent registered this one. */
  loop_breaker: { limit: number; until: string | null; maker?: string };
}

export type LaunchReason = Reason<LaunchCauses>;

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

/** A summary of a run, made when it is closed. */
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

export const BUDGET_PERIODS = ["total", "day", "month"] as const;
export const WAKE_KINDS = ["task", "notification", "broadcast"] as const;

/** How many runs one machine has open at once, unless the roster says otherwise. */
export const DEFAULT_MAX_RUNS = 8;

// The errors that iab raises, and helpers for reading any error.
export type ErrorCode =
  /** An unknown flag or a bad number: the call itself is wrong. */
  | "usage"
  | "invalid"
  | "not_found"
  /** The rules forbid it in the present state. */
  | "conflict"
  /** The task was taken from this claim, so its result is no longer wanted. */
  | "stale"
  /** This machine may not do it. */
  | "forbidden"
  | "roster"
  /** The bus cannot be used until a person repairs something. */
  | "storage"
  /** A newer iab has upgraded the bus. Unlike an outage this never passes, so the process has to end. */
  | "newer_format"
  /** The bus or the shim cannot be upgraded yet, since an older iab still uses it. Nothing was changed. */
  | "upgrade_waits"
  /** The bus did not answer this time; the same call may work later. */
  | "unavailable";

/** The one error that iab raises on purpose. Its message names the cause and the way out. */
export class BusError extends Error {
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

/** What is wrong and how to correct it. They are two fields, since `doctor` shows them apart. */
export interface Problem {
  /** A clause, without a full stop. */
  cause: string;
  /** Either sentences, or a clause in lower case that continues the cause. It ends with its own full stop. */
  fix?: string;
  /** The agent that the cause begins by naming, if it does. */
  agent?: string;
}

/** A `BusError` that keeps the parts of its message. */
export class ProblemError extends BusError {
  readonly problem: Problem;

  constructor(code: ErrorCode, problem: Problem) {
    super(code, describeProblem(problem));
    this.problem = problem;
  }
}

export function describeProblem({ cause, fix }: Problem): string {
  return fix === undefined ? `${cause}.` : `${cause}${/^[A-Z]/.test(fix) ? "." : ";"} ${fix}`;
}

export function hasCode(error: unknown, ...codes: ErrorCode[]): error is BusError {
  return error instanceof BusError && codes.includes(error.code);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The operating system's code, such as `ENOENT`. */
export function systemCode(error: unknown): string | undefined {
  return error instanceof Error && "code" in error && typeof error.code === "string" ? error.code : undefined;
}

/** What a synchronous `action` returns, or undefined if it throws. For where the reason does not matter. */
export function orUndefined<T>(action: () => T): T | undefined {
  try {
    return action();
  } catch {
    return undefined;
  }
}

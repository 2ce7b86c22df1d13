import { messageOf, type Problem, ProblemError } from "../../base/errors.ts";

export type Area = "runtime" | "bus" | "hub" | "roster" | "launch" | "plans" | "client" | "supervisor";

export type Finding =
  | { level: "ok"; area: Area; message: string }
  | { level: "warning" | "error"; area: Area; message: string; fix: string };

export function ok(area: Area, message: string): Finding {
  return { level: "ok", area, message };
}

export function warning(area: Area, message: string, fix: string): Finding {
  return { level: "warning", area, message, fix };
}

export function failure(area: Area, message: string, fix: string): Finding {
  return { level: "error", area, message, fix };
}

export function fromProblem(level: "warning" | "error", area: Area, { cause, fix }: Problem): Finding {
  return { level, area, message: cause, fix: fix ?? "Correct that." };
}

/** `subject` is the agent or client that was being checked, and is put before a cause that does not name it. */
export function fromError(area: Area, error: unknown, subject?: string): Finding {
  const { cause, fix, agent } = error instanceof ProblemError
    ? error.problem
    : splitMessage(messageOf(error));
  const prefix = subject === undefined || subject === agent ? "" : `${subject}: `;
  return fromProblem("error", area, { cause: prefix + cause, fix });
}

/**
 * For a fault that comes as one text: from opening a bus or a text file, or from the roster's schema. The
 * split is only for display, and nothing is decided by it.
 */
export function splitMessage(text: string): Problem {
  const [, cause, fix] = /^(.+?)(?:\. (?=[A-Z])|; )(.+)$/s.exec(text) ?? [];
  return { cause: cause ?? text.replace(/\.$/, ""), fix };
}

// The launch keys that a keeper hands to the worker it starts. They travel in a variable, so that the worker
// keeps the settings that its run began with.
import type { Environment } from "../../project/folders.ts";
import type { Secret } from "../../project/secret-values.ts";

export const TERMS_VARIABLE = "IAB_WORKER_TERMS";

export interface WorkerTerms {
  /** Counted for each call that reports no cost. */
  costPerCallUsd?: number;
  idleTimeoutMs?: number;
  limitExitCodes?: number[];
  secrets?: Secret[];
}

export function termsIn(env: Environment): WorkerTerms {
  return JSON.parse(env[TERMS_VARIABLE] || "{}");
}

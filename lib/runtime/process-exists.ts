import { orUndefined, systemCode } from "../base/errors.ts";

/** Whether any process has this pid, another user's included. It may be a later one than the caller means. */
export function processExists(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return systemCode(error) === "EPERM";
  }
}

/** False if the process is gone, or is another user's. */
export function sendSignal(pid: number, signal: NodeJS.Signals | 0): boolean {
  return orUndefined(() => process.kill(pid, signal)) ?? false;
}

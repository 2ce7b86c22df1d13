import { BusError, messageOf } from "../base/errors.ts";
import { MINUTE, monotonicMs } from "../base/time.ts";

/** Says a lasting fault once a minute, since every client meets it again at every try. */
export function faultLog(write: (line: string) => void): (error: unknown) => void {
  let last = { message: "", at: 0 };
  return (error) => {
    const message = messageOf(
      error instanceof BusError && error.cause instanceof BusError ? error.cause : error,
    );
    if (message === last.message && monotonicMs() - last.at < MINUTE) return;
    last = { message, at: monotonicMs() };
    write(`${new Date().toISOString()} ERROR: ${message}`);
  };
}

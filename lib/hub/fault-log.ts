import { BusError, messageOf } from "../base/errors.ts";
import { MINUTE } from "../base/time.ts";

/** Says a lasting fault once a minute, since every client meets it again at every try. */
export function faultLog(write: (line: string) => void): (error: unknown) => void {
  let last = { message: "", at: 0 };
  return (error) => {
    const message = messageOf(
      error instanceof BusError && error.cause instanceof BusError ? error.cause : error,
    );
    if (message === last.message && performance.now() - last.at < MINUTE) return;
    last = { message, at: performance.now() };
    write(`${new Date().toISOString()} ERROR: ${message}`);
  };
}

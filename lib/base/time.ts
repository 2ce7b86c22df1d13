// Units of time, in milliseconds, and ways of waiting.
export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/** A time that no clock reaches, for waits that only a person can end. */
export const NEVER = Number.MAX_SAFE_INTEGER;

// A longer timer overflows and fires at once.
const LONGEST_TIMER = 2 ** 31 - 1;
const SECONDS_PER_UNIT: Record<string, number> = { "": 1, s: 1, m: 60, h: 3600, d: 86400 };

export function iso(time: number): string;
export function iso(time: number | null): string | null;
export function iso(time: number | null): string | null {
  return time === null || time === NEVER ? null : new Date(time).toISOString();
}

/** Milliseconds on a clock that never jumps. */
export function monotonicMs(): number {
  return performance.now();
}

export function toMs(seconds: number): number {
  return Math.round(seconds * SECOND);
}

/** Seconds from `90`, `90s`, `15m`, `3h` or `30d`; undefined for anything else. */
export function parseDuration(text: string): number | undefined {
  const match = /^(\d+(?:\.\d+)?|\.\d+) ?([smhd]?)$/.exec(text.trim().toLowerCase());
  return match ? Number(match[1]) * SECONDS_PER_UNIT[match[2]!]! : undefined;
}

/** A timer that may fire early when `ms` is over 24 days, so its callback has to check the time. */
export function startTimer(callback: () => void, ms: number): ReturnType<typeof setTimeout> {
  return setTimeout(callback, Math.min(Math.max(Math.ceil(ms), 0), LONGEST_TIMER));
}

/** Resolves after `ms`, or as soon as `signal` aborts. */
export function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal?.aborted) return resolve();
    const timer = startTimer(finish, ms);
    signal?.addEventListener("abort", finish);
    function finish() {
      clearTimeout(timer);
      signal?.removeEventListener("abort", finish);
      resolve();
    }
  });
}

/** Resolves when `signal` aborts. `until` takes the listener off a signal that outlives the caller. */
export function aborted(signal: AbortSignal, until?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal.aborted) return resolve();
    const listener = () => resolve();
    signal.addEventListener("abort", listener);
    until?.addEventListener("abort", () => signal.removeEventListener("abort", listener));
  });
}

/** Wakes a waiting loop. A ring is remembered until the next wait, so none is lost between a check and a wait. */
export class Alarm {
  #rung = false;
  #wake: (() => void) | undefined;

  ring = (): void => {
    this.#rung = true;
    this.#wake?.();
  };

  /** Forgets earlier rings, for a waiter that is about to check anyway. */
  clear(): void {
    this.#rung = false;
  }

  /** Resolves at the first ring since the last wait, or after `ms`. */
  async wait(ms: number): Promise<void> {
    if (!this.#rung) {
      let timer;
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
        timer = startTimer(resolve, ms);
      });
      clearTimeout(timer);
    }
    this.#rung = false;
  }
}

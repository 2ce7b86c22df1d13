// Tells other processes of a commit. Watching SQLite's own files misses commits, so writers touch a file beside them.
import { closeSync, constants, openSync, watch, writeSync } from "node:fs";

/**
 * The least time between two calls of a listener, in milliseconds. Listeners that read at every commit would leave
 * SQLite no moment without a reader, and its write-ahead log would grow without end.
 */
const LISTENER_PAUSE = 10;

export class Doorbell {
  readonly path: string;

  constructor(busPath: string) {
    this.path = `${busPath}-bell`;
  }

  ring(): void {
    try {
      this.#write("!");
    } catch {
      // The commit stands, and the listeners' poll finds it.
    }
  }

  /** Returns the function that stops listening, or undefined if the file cannot be watched. */
  listen(listener: () => void): (() => void) | undefined {
    let pause: ReturnType<typeof setTimeout> | undefined;
    let rangInPause = false;
    const hear = () => {
      rangInPause = pause !== undefined;
      if (rangInPause) return;
      pause = setTimeout(() => {
        pause = undefined;
        if (rangInPause) hear();
      }, LISTENER_PAUSE);
      listener();
    };
    try {
      this.#write("");
      const watcher = watch(this.path, hear).on("error", () => watcher.close());
      return () => {
        clearTimeout(pause);
        watcher.close();
      };
    } catch {
      return undefined;
    }
  }

  /** Writes over the file's start, so that a ring needs no new space on a full disk. */
  #write(text: string): void {
    const file = openSync(this.path, constants.O_WRONLY | constants.O_CREAT, 0o600);
    try {
      writeSync(file, text);
    } finally {
      closeSync(file);
    }
  }
}

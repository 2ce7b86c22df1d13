// A keeper stays small under a flood of output. Left alone, the collector lets spent buffers, which are outside
// the heap, pile up to several times the size of the process.

// The optimising compilers would take another 10 MB, and a keeper mostly waits.
const V8_FLAGS = ["--expose-gc", "--max-semi-space-size=1", "--no-turbofan", "--no-maglev"];
const SWEEP_EVERY_BYTES = 512 * 1024;
const HEAP_SLACK_BYTES = 2 * 1024 * 1024;

/** The command that starts a script on this runtime, with the flags that `sweeper` needs. */
export function withSmallHeap([runtime, ...args]: string[]): string[] {
  if (!process.versions.deno) return [runtime!, ...V8_FLAGS, ...args];
  return [runtime!, ...args.toSpliced(args.indexOf("run") + 1, 0, `--v8-flags=${V8_FLAGS.join()}`)];
}

/** Returns the function to call with the size of each chunk that was read. */
export function sweeper(): (bytes: number) => void {
  const { gc } = globalThis as { gc?: (options?: object) => void };
  let unswept = 0;
  let liveHeap = 0;
  return (bytes) => {
    if (!gc || (unswept += bytes) < SWEEP_EVERY_BYTES) return;
    unswept = 0;
    // A minor collection is far cheaper, and is enough unless the output has to be parsed.
    gc({ type: "minor" });
    if (process.memoryUsage().heapUsed < liveHeap + HEAP_SLACK_BYTES) return;
    gc();
    liveHeap = process.memoryUsage().heapUsed;
  };
}

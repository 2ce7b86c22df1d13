/** Trades speed for less memory, in a process that mostly waits. */
export function preferSmallHeap(): void {
  if (!process.versions.deno) process.getBuiltinModule("node:v8").setFlagsFromString("--optimize-for-size");
}

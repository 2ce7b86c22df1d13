/** For a process that stays up and mostly waits, where memory counts for more than peak speed. */
export function preferSmallHeap(): void {
  if (!process.versions.deno) process.getBuiltinModule("node:v8").setFlagsFromString("--optimize-for-size");
}

/** The first SQLite without the WAL-reset bug, which corrupts a file that several processes write. */
const SAFE_SQLITE = [3, 51, 3];

/** Set for a runtime that was handed the job: how iab was called, and by which process. */
export const HANDED_OVER = "IAB_HANDED_OVER";
/** Exit code of a fallback runtime that cannot run iab; the next is tried. */
export const ALSO_UNFIT = 86;

/** Why this runtime cannot run iab, if it cannot. */
export function unfitness(
  versions: Record<string, string | undefined> = process.versions,
): string | undefined {
  const runtime = versions.deno ? `Deno ${versions.deno}` : `Node ${versions.node}`;
  if (!versions.sqlite) return `${runtime} has no built-in SQLite`;
  const difference = versions.sqlite.split(".").map((part, index) =>
    Number(part) - (SAFE_SQLITE[index] ?? 0)
  );
  if ((difference.find((step) => step !== 0) ?? 0) >= 0) return undefined;
  return `${runtime} has SQLite ${versions.sqlite}, which can corrupt a shared file`;
}

export function isDeno(runtime: string): boolean {
  return /deno[^\\/]*$/i.test(runtime);
}

/** The arguments that make `runtime` run the built script, untouched by the config of the folder it is in. */
export function runtimeArguments(onDeno: boolean, script: string): string[] {
  if (!onDeno) return [script];
  const isolation = script.endsWith(".ts") ? [] : ["--no-config", "--no-lock", "--no-npm", "--ext=js"];
  return ["run", "-A", "--quiet", ...isolation, script];
}

// The shim's copy of iab: which version it is, and which processes are running from it.
import { readdirSync, readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { kindAt, realPath } from "../../project/folders.ts";
import { busFilesIn, peekAt } from "../../project/local-buses.ts";
import { commandLines, fateOf, processTable } from "../process/process-table.ts";
import { STAMP } from "./stamp.embed.ts";

interface Build {
  /** The newest format that it knows. */
  format: number;
  version: string;
}

/** Builds for format 1 have no stamp. */
const UNSTAMPED: Build = { format: 1, version: "0.1.0" };

export const OWN_BUILD = readStamp(STAMP);

export function shimCopyIn(dataDir: string): string {
  return join(dataDir, "bin", "iab.mjs");
}

export function buildAt(path: string): Build | undefined {
  return kindAt(path) === "file" ? readStamp(readFileSync(path, "latin1")) : undefined;
}

export function isNewer(build: Build, than: Build): boolean {
  if (build.format !== than.format) return build.format > than.format;
  const numbers = ({ version }: Build) => version.split(".", 3).map((part) => parseInt(part));
  const theirs = numbers(than);
  return (numbers(build).map((part, index) => part - theirs[index]!).find(Boolean) ?? 0) > 0;
}

/** Whether the shim starts an iab that cannot open this one's buses. */
export function shimCopyIsOlder(dataDir: string): boolean {
  return (buildAt(shimCopyIn(dataDir)) ?? OWN_BUILD).format < OWN_BUILD.format;
}

/** Names what would break if an older copy were replaced, in whichever project it works. */
export function usersOfOlderCopy(dataDir: string): string[] {
  if (!shimCopyIsOlder(dataDir)) return [];
  return [...startedFromCopy(dataDir), ...busFilesIn(dataDir).flatMap(olderServersOf)];
}

/** A supervisor or a plan's server may run from any file, but it starts its keepers from the copy. */
function olderServersOf(bus: string): string[] {
  const isOlder = `(SELECT user_version FROM pragma_user_version) < ${OWN_BUILD.format}`;
  const supervisors = peekAt(
    bus,
    `SELECT 1 FROM supervisors WHERE ${isOlder} AND expires_at > ${Date.now()}`,
  );
  const plans = peekAt<{ plan: string; pid: number; birth: string }>(
    bus,
    `SELECT plan, pid, birth FROM plan_servers WHERE ${isOlder}`,
  );
  const running = plans?.filter(({ pid, birth }) => fateOf(pid, birth) === "alive") ?? [];
  return [
    ...supervisors?.length ? [`the supervisor of ${bus}`] : [],
    ...running.map(({ plan, pid }) => `the plan ${plan} (process ${pid})`),
  ];
}

function startedFromCopy(dataDir: string): string[] {
  const copy = realPath(shimCopyIn(dataDir));
  return commandLines().flatMap(({ pid, line }) => {
    const [, start = "", role] =
      /^(.*iab\.mjs)"? (?:service run .* )?(keeper|step-keeper|plan-server|supervise)( |$)/s.exec(line) ?? [];
    // The path may hold spaces, and may lead through a link, so each word is tried as its beginning.
    const paths = [...start.matchAll(/ "?/g)].map((gap) => start.slice(gap.index + gap[0].length));
    if (!paths.some((path) => realPath(path) === copy)) return [];
    return `${runKeptBy(pid, dataDir) ?? `iab ${role}`} (process ${pid})`;
  });
}

/** A run has a scratch file beside its log while it lasts, and its agent has the run's id in its environment. */
function runKeptBy(keeper: number, dataDir: string): string | undefined {
  const logs = join(dataDir, "logs");
  if (process.platform === "win32" || kindAt(logs) !== "folder") return undefined;
  const children = processTable.all().filter(({ parent }) => parent === keeper);
  for (const path of readdirSync(logs, { recursive: true, encoding: "utf8" })) {
    const id = basename(path, ".scratch");
    if (path.endsWith(".scratch") && processTable.marked(children, `IAB_RUN=${id}`).length > 0) {
      return `${basename(dirname(path))}'s run ${id}`;
    }
  }
  return undefined;
}

function readStamp(text: string): Build {
  const [, format, version] = /iab-stamp\/(\d+)\/([\w.+-]+)\//.exec(text) ?? [];
  return version ? { format: Number(format), version } : UNSTAMPED;
}

// How a client would start the server of an entry: in which folder, and with which variables. And whether
// that server reaches the bus that it would reach from this shell.
import { execFile } from "node:child_process";
import { orUndefined, type Problem } from "../../base/errors.ts";
import { MINUTE } from "../../base/time.ts";
import { beginningOf } from "../../base/words.ts";
import type { LocalClient, Scope, ServerEntry } from "../../clients/client.ts";
import { flagValue, OPEN_FOLDER } from "../../clients/common.ts";
import type { Session } from "../../connect/session.ts";
import { shimIn } from "../../runner/shim.ts";
import { type BusLocation, describeBus, isBusVariable, locateBus } from "../../project/bus-location.ts";
import { dataFolder, type Environment } from "../../project/folders.ts";
import { findProject, type Surroundings } from "../../project/project.ts";
import { buildAt, OWN_BUILD, shimCopyIn } from "../../runner/upgrade/builds.ts";
import { VIA_SHIM } from "../../runtime/windows-launcher.ts";
import { argvOf, serverProgram, variablesOf } from "../install/registration.ts";
import { failure, type Finding, warning } from "./finding.ts";

interface ServerStart {
  /** The words before `mcp`, if they are those that `install` writes. */
  shim?: string[];
  /** The entry's `--db` and `--roster`. */
  flags: Pick<Surroundings, "db" | "roster">;
  cwd: string;
  env: Environment;
  /** The variables that the entry sets, and the names of those that the client hides from servers. */
  own: Environment;
  lost: string[];
  /** The bus that it should open, judging by its folder and variables. */
  bus: BusLocation;
  /** The bus of the same entry, if it were started from this shell. */
  meant: BusLocation;
  /** The bus that its folder would lead it to, if it lost no variable. */
  busByFolder: BusLocation;
}

export function serverStart(
  shell: Surroundings,
  client: LocalClient,
  scope: Scope,
  entry: ServerEntry,
): ServerStart {
  const argv = argvOf(entry);
  const flags = { db: flagValue(argv, "--db"), roster: flagValue(argv, "--roster") };
  const dataDir = dataFolder(shell.env);
  const program = serverProgram(shimIn(dataDir));
  const shim = [...program, "mcp"].every((word, at) => word === argv[at]) ? program : undefined;
  const own = setBy(entry, shell);
  const lost = Object.keys(shell.env).sort().filter((name) =>
    shell.env[name] && !(name in own) && client.passes?.(name, entry) === false
  );
  const passed = Object.fromEntries(Object.entries(shell.env).filter(([name]) => !lost.includes(name)));
  // For a server, the shim supplies its own data folder.
  const env = { ...passed, ...shim && { IAB_HOME: dataDir }, ...own };
  const cwd = client.serverFolder?.[scope] ?? shell.cwd;
  const folder = (shim && own.IAB_FOLDER) || cwd;
  const busFrom = (cwd: string, env: Environment) => {
    const surroundings = { program: shell.program, cwd, env, ...flags };
    return locateBus(surroundings, findProject(surroundings));
  };
  return {
    shim,
    flags,
    cwd,
    env,
    own,
    lost,
    bus: busFrom(folder, env),
    meant: busFrom(shell.cwd, { ...shell.env, ...own }),
    busByFolder: busFrom(folder, { ...shell.env, ...own }),
  };
}

/** Any other value that the client expands is taken to name the variable itself. */
function setBy(entry: ServerEntry, { env, cwd }: Surroundings): Environment {
  const expanded = (name: string, value: string) =>
    value === OPEN_FOLDER ? cwd : /^[${]/.test(value) ? env[name] : value;
  return Object.fromEntries(
    Object.entries(variablesOf(entry)).map(([name, value]) => [name, expanded(name, String(value))]),
  );
}

type Trial = { bus: string } | { error: string };

/** `reinstall` is the fix that writes the entry again. */
export function serverFinding(
  subject: string,
  start: ServerStart,
  trial: Trial | undefined,
  reinstall: string,
): Finding | undefined {
  const foreseen = foreseenProblem(start, reinstall);
  const fix = foreseen?.fix ?? `Correct the flags and variables in that entry, or delete it. ${reinstall}`;
  if (trial && "error" in trial) {
    return failure("client", `${subject} fails when it is started: ${trial.error}`, fix);
  }
  const cause = foreseen?.cause ?? (trial && opensOther(trial.bus, start.meant));
  return cause ? warning("client", `${subject} ${cause}`, fix) : undefined;
}

/** What goes wrong because of the server's folder, or of variables that its client withholds. */
function foreseenProblem(start: ServerStart, reinstall: string): Problem | undefined {
  const { meant, lost, shim } = start;
  const byFolder = opensOther(describeBus(start.busByFolder), meant);
  if (byFolder) return { cause: `is started in ${start.cwd}, so it ${byFolder}`, fix: reinstall };
  const elsewhere = opensOther(describeBus(start.bus), meant);
  const matters = (name: string) => {
    if (name === "IAB_HOME" || name === "XDG_DATA_HOME") return elsewhere && !shim;
    return elsewhere ? isBusVariable(name) : connectsTo(meant, name);
  };
  const needed = lost.filter(matters).join(", ");
  if (!needed) return undefined;
  return {
    cause: `is not given ${needed}, so in an open client it ${elsewhere ?? "connects without that"}`,
    fix: `Set ${needed} under "env" in that entry.`,
  };
}

function opensOther(bus: string, meant: BusLocation): string | undefined {
  return bus === describeBus(meant) ? undefined : `opens ${bus}, not ${describeBus(meant)}`;
}

function connectsTo({ kind }: BusLocation, name: string): boolean {
  return kind !== "sqlite" &&
    (name === "NODE_EXTRA_CA_CERTS" || (kind === "postgres" && name.startsWith("PG")));
}

/** Why `doctor` must not start this MCP server to test it. Undefined if that is safe. */
export function reasonNotToTry(session: Session, start: ServerStart, scope: Scope): string | undefined {
  const { location, project: { dataDir }, surroundings: { env, cwd } } = session;
  if (!start.shim) return "its command is not this data folder's launcher";
  // An older iab would make a missing bus.
  if (buildAt(shimCopyIn(dataDir))?.format !== OWN_BUILD.format) {
    return "the launcher does not start this iab";
  }
  // A project's file may be a stranger's. A variable can make the runtime run code, and a bus can be on any host.
  const setsMore = Object.entries(start.own).some(([name, value]) => name !== "IAB_FOLDER" || value !== cwd);
  if (scope === "project" && (setsMore || Object.values(start.flags).some(Boolean))) {
    return "a project's file gives it variables or a bus";
  }
  if (start.bus.kind !== "postgres") return undefined;
  // Opening an empty database makes a bus in it, so only the one that doctor has opened is safe.
  const isSameDatabase = location.kind === "postgres" && location.url === start.bus.url &&
    Object.keys({ ...env, ...start.env }).every((name) =>
      !name.startsWith("PG") || name === "PGPASSWORD" || start.env[name] === env[name]
    );
  return isSameDatabase ? undefined : "it may lead to another PostgreSQL database";
}

/** Runs `whoami` in place of `mcp`. It finds and opens the bus in the same way, but creates none. */
export function tryServer({ shim, flags, cwd, env }: ServerStart): Promise<Trial> {
  const [program, ...args] = shim!;
  const given = Object.entries(flags).flatMap(([name, value]) =>
    value === undefined ? [] : `--${name}=${value}`
  );
  const options = {
    cwd,
    env: process.platform === "win32" ? { ...env, [VIA_SHIM]: "1" } : env,
    timeout: MINUTE,
    windowsHide: true,
  };
  return new Promise((resolve) =>
    execFile(program!, [...args, "whoami", ...given], options, (error, stdout, stderr) => {
      const said = `${stdout}\n${stderr}`.trim().replace(/^ERROR: /, "").split("\n")[0];
      const fault = said ||
        (error?.killed ? "it gave no answer in a minute" : `it ended with ${error?.code ?? 0}`);
      const bus = error ? undefined : orUndefined(() => JSON.parse(stdout).bus);
      resolve(bus === undefined ? { error: beginningOf(fault, 500).replace(/\.$/, "") } : { bus });
    })
  );
}

// How a client would start the server of an entry: in which folder, and with which variables.
import type { LocalClient, Scope, ServerEntry } from "../../clients/client.ts";
import { OPEN_FOLDER } from "../../clients/common.ts";
import { shimIn } from "../../runner/shim.ts";
import { type BusLocation, locateBus } from "../../project/bus-location.ts";
import { dataFolder, type Environment } from "../../project/folders.ts";
import { isObject } from "../../project/json.ts";
import { findProject, type Surroundings } from "../../project/project.ts";
import { argvOf, serverProgram } from "../install/registration.ts";

export interface ServerStart {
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
  const words = argv.flatMap((word) => /^(--\w+)=(.*)/s.exec(word)?.slice(1) ?? word);
  const flag = (name: string) => words.includes(name) ? words[words.indexOf(name) + 1] : undefined;
  const flags = { db: flag("--db"), roster: flag("--roster") };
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
  const table = [entry.env, entry.environment].find(isObject) ?? {};
  const expanded = (name: string, value: string) =>
    value === OPEN_FOLDER ? cwd : /^[${]/.test(value) ? env[name] : value;
  return Object.fromEntries(
    Object.entries(table).map(([name, value]) => [name, expanded(name, String(value))]),
  );
}

// Which bus a client's MCP server would open. The entry's command is not run, since a project's could be anything.
import type { Problem } from "../../base/errors.ts";
import type { LocalClient, Scope, ServerEntry } from "../../clients/client.ts";
import { shimIn } from "../../launch/shim.ts";
import { type BusLocation, describeBus, isBusVariable, locateBus } from "../../project/bus-location.ts";
import { dataFolder, type Environment } from "../../project/folders.ts";
import { isObject } from "../../project/json.ts";
import { findProject, type Surroundings } from "../../project/project.ts";
import { argvOf } from "../install/registration.ts";

/** Compares the server as its client starts it with the same server started from this shell. */
export function serverBusProblem(
  { env, cwd, program }: Surroundings,
  client: LocalClient,
  scope: Scope,
  entry: ServerEntry,
): Problem | undefined {
  const own = setBy(entry, env);
  const argv = argvOf(entry).flatMap((word) => /^(--\w+)=(.*)/s.exec(word)?.slice(1) ?? word);
  const flag = (name: string) => argv.includes(name) ? argv[argv.indexOf(name) + 1] : undefined;
  const busFrom = (cwd: string, inherited: Environment) => {
    const surroundings = {
      cwd,
      program,
      env: { ...inherited, ...own },
      db: flag("--db"),
      roster: flag("--roster"),
    };
    return locateBus(surroundings, findProject(surroundings));
  };
  const lost = Object.keys(env).sort().filter((name) =>
    env[name] && !(name in own) && client.passes?.(name, entry) === false
  );
  // The shim knows its own data folder.
  const dataDir = dataFolder(env);
  const fromShim = argv[0] === shimIn(dataDir).path && { IAB_HOME: dataDir };
  const passed = Object.fromEntries(Object.entries(env).filter(([name]) => !lost.includes(name)));
  const folder = client.serverFolder?.(scope, entry);
  const meant = busFrom(cwd, env);
  const opens = (found: BusLocation) =>
    describeBus(found) === describeBus(meant)
      ? undefined
      : `opens ${describeBus(found)}, not ${describeBus(meant)}`;
  const fromFolder = folder && opens(busFrom(folder, env));
  if (fromFolder) {
    return {
      cause: `is started in ${folder}, so it ${fromFolder}`,
      fix: `Run: ${program} install ${client.id}${process.platform === "win32" ? " --scope project" : ""}`,
    };
  }
  const elsewhere = opens(busFrom(cwd, { ...passed, ...fromShim }));
  const needed = lost.filter((name) =>
    ["IAB_HOME", "XDG_DATA_HOME"].includes(name)
      ? elsewhere && !fromShim
      : elsewhere
      ? isBusVariable(name)
      : connectsTo(meant, name)
  );
  if (needed.length === 0) return undefined;
  return {
    cause: `is not given ${needed.join(", ")}, so in an open client it ${
      elsewhere ?? "connects without that"
    }`,
    fix: `Set ${needed.join(", ")} under "env" in that entry.`,
  };
}

function connectsTo({ kind }: BusLocation, name: string): boolean {
  return kind !== "sqlite" &&
    (name === "NODE_EXTRA_CA_CERTS" || (kind === "postgres" && name.startsWith("PG")));
}

/** The variables that an entry sets. A value that the client expands is taken to name the variable itself. */
function setBy(entry: ServerEntry, env: Environment): Environment {
  const table = [entry.env, entry.environment].find(isObject) ?? {};
  return Object.fromEntries(
    Object.entries(table).map((
      [name, value],
    ) => [name, /^[${]/.test(String(value)) ? env[name] : String(value)]),
  );
}

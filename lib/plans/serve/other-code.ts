// Refuses a command that would test other code than its tree's, in the ways that no variable can put right.
import { spawnSync } from "node:child_process";
import { homedir } from "node:os";
import { dirname } from "node:path";
import { BusError } from "../../base/errors.ts";
import { runGit } from "../../git/git.ts";
import { findProgram } from "../../project/programs.ts";
import type { Command } from "../../runner/process/process-tree.ts";
import type { PlanSite } from "../steps/step-tree.ts";
import { BUILD_VARIABLES, isInside } from "./environment.ts";

const SETS_BUILD_FOLDER = RegExp(
  `(\\b(?:${BUILD_VARIABLES.join("|")})=|--target-dir[= ])["']?(?:[/~]|\\.\\.|\\$\\{?HOME)`,
);
/** Prints the folder of Python's environment, and then each folder of sources that is installed in it. */
const LIST_SOURCES = `
import sys
del sys.path[0]
import importlib.metadata, json, urllib.request
print(sys.prefix)
for path in sys.path:
    if not path.startswith((sys.prefix, sys.base_prefix)) and not path.endswith("-packages"): print(path)
for package in importlib.metadata.distributions():
    origin = json.loads(package.read_text("direct_url.json") or "{}")
    if origin.get("dir_info", {}).get("editable"): print(urllib.request.url2pathname(origin["url"][7:]))
`;

/** A command whose passing would prove nothing. */
export class Unsound extends BusError {}

interface Place extends Pick<Command, "cwd" | "env"> {
  tree: string;
  /** The tree's interpreter may be an agent's code, so it runs where the command would. */
  confine(command: Command): Command;
}

export async function refuseOtherCode(site: PlanSite, command: string, place: Place): Promise<void> {
  const { config, repository } = site;
  const shared = SETS_BUILD_FOLDER.exec(command)?.[1]?.slice(0, -1);
  if (shared) {
    refuse(
      `a command sets ${shared} to a folder that all work trees would share`,
      "Remove that, or set the variable in your environment, and each tree gets a folder of its own.",
    );
  }
  // `setup` may make the tree's own Python environment.
  if (command === config.setup && command !== config.verify) return;
  const expanded = command.replace(/(?<![\w/])~(?=\/)|\$HOME\b|\$\{HOME\}/g, homedir);
  const listing = ["ls-files", "*.py"];
  if ((await runGit(repository.program, listing, { ...place, cwd: config.top })).output.length === 0) return;
  for (const python of pythonsOf(expanded, place)) refuseEditableInstall(site, python, place);
}

/** The interpreters that a command may use. */
function pythonsOf(command: string, { cwd, env, tree }: Place): Set<string> {
  const find = (names: string[]) => names.flatMap((name) => findProgram(name, env, cwd) ?? []);
  const named = find(
    [...command.matchAll(/[\w.:/\\-]+[/\\](bin|Scripts)[/\\]/g)].map(([bin]) => `${bin}python`),
  );
  const bringsOwn = named.some((python) => isInside(dirname(python), tree)) ||
    /\b(uv run|tox|nox)\b/.test(command) ||
    (!env.VIRTUAL_ENV && /\b(poetry|pipenv|hatch|pdm) run\b/.test(command));
  return new Set([...named, ...bringsOwn ? [] : find(["python", "python3"])]);
}

/** One of this very tree counts too, unless the environment is the tree's own: the next tree would replace it. */
function refuseEditableInstall(
  { config, folder }: PlanSite,
  python: string,
  { cwd, env, tree, confine }: Place,
): void {
  const { argv, ...place } = confine({
    argv: [python, "-c", LIST_SOURCES],
    cwd,
    env: { ...env, PYTHONPATH: "" },
  });
  const { stdout } = spawnSync(argv[0]!, argv.slice(1), { ...place, encoding: "utf8", timeout: 30_000 });
  const [home = "", ...sources] = (stdout ?? "").split(/\r?\n/);
  const isOwn = (path: string) => isInside(path, tree) || isInside(path, `${tree}.build`);
  const source = sources.find((path) =>
    isOwn(path) ? !isOwn(home) : isInside(path, config.top) || isInside(path, dirname(folder.path))
  );
  if (!source) return;
  refuse(
    `the Python environment ${home} has an editable install of ${source}`,
    'Give each tree its own, as with "setup: python3 -m venv .venv && .venv/bin/pip install -e ." ' +
      'and "verify: .venv/bin/python -m pytest".',
  );
}

function refuse(cause: string, wayOut: string): never {
  throw new Unsound("conflict", `${cause}, so other code than a task's could be tested. ${wayOut}`);
}

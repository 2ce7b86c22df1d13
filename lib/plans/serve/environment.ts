// What the environment of a plan's commands and agents holds. It begins as the user's, which is meant for their checkout.
import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, isAbsolute, join, relative, sep } from "node:path";
import { type Environment, kindAt, realPath } from "../../project/folders.ts";
import { withoutGitLocation } from "../../project/git-variables.ts";
import { pathVariable } from "../../project/programs.ts";
import { looksSecret } from "../../project/secret-values.ts";
import type { PlanConfig } from "../folder.ts";

/** Each names a folder that a tool builds in, and where it would take another tree's output for its own. */
export const BUILD_VARIABLES = [
  ...["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR", "UV_PROJECT_ENVIRONMENT"],
  ...["MIX_BUILD_PATH", "MIX_BUILD_ROOT", "KBUILD_OUTPUT", "DUNE_BUILD_DIR", "ZIG_LOCAL_CACHE_DIR"],
];
/** Lists of folders in which a language looks for code. */
const LIBRARY_PATH = /^(PYTHON|MYPY|NODE_|GO|CLASS|C|\w*(INCLUDE|LIBRARY|LOAD)_)PATH$|^(RUBY|PERL5?)LIB$/;
const USERS_OWN = /^(IAB|XDG|GIT)_|(HOME|PWD)$/;

export function commandEnvironment(given: Environment, config: PlanConfig, tree: string): Environment {
  const env = {
    // Poetry would otherwise keep the tree's environment among the user's, where the sandbox cannot write.
    POETRY_VIRTUALENVS_IN_PROJECT: "true",
    ...withoutGitLocation(given),
    ...treeVariables(given, config, tree),
    CI: "true",
  } as Environment;
  const withheld = withheldNames(given, config);
  for (const name of withheld) delete env[name];
  // Git refuses to start if one of the settings that this counts is missing.
  if (withheld.some((name) => name.startsWith("GIT_CONFIG_"))) delete env.GIT_CONFIG_COUNT;

  const path = pathVariable(env);
  for (const [name, value = ""] of Object.entries(env)) {
    const moved = USERS_OWN.test(name) || name === path ? value : inTree(value, config, tree);
    if (moved !== value && kindAt(moved)) env[name] = moved;
  }
  // A Python environment that `setup` made takes the place of the user's.
  const ownPython = join(tree, config.prefix, ".venv");
  if (given.VIRTUAL_ENV && kindAt(ownPython)) env.VIRTUAL_ENV = ownPython;
  // Tools that only the checkout has, as in its node_modules, are still found.
  env[path] &&= env[path].split(delimiter).flatMap((folder) => {
    const isPythons = given.VIRTUAL_ENV && isInside(folder, given.VIRTUAL_ENV);
    const moved = isPythons
      ? join(env.VIRTUAL_ENV!, relative(given.VIRTUAL_ENV!, folder))
      : inTree(folder, config, tree);
    return moved === folder || kindAt(moved) ? [moved] : [moved, folder];
  }).join(delimiter);
  return env;
}

/** The variables that commands do not get. */
export function withheldNames(env: Environment, config: PlanConfig): string[] {
  return Object.keys(env).filter((name) =>
    env[name] && looksSecret(name, env[name]) && !config.env?.includes(name)
  );
}

/** What makes tools load the tree's code. */
export function treeVariables(env: Environment, config: PlanConfig, tree: string): Environment {
  const paths = Object.entries(env).filter(([name]) => LIBRARY_PATH.test(name)).map((
    [name, list = ""],
  ) => [name, list.split(delimiter).map((folder) => inTree(folder, config, tree)).join(delimiter)]);
  return { ...Object.fromEntries(paths), ...buildVariables(env, config, tree) };
}

/** Gives a tree build folders of its own. They lie beside it, so they last from step to step. */
export function buildVariables(env: Environment, config: PlanConfig, tree: string): Environment {
  const cargoHomes = [env.CARGO_HOME ?? join(homedir(), ".cargo"), join(tree, config.prefix, ".cargo")];
  const cargoSettings = cargoHomes.flatMap((home) => [join(home, "config.toml"), join(home, "config")])
    .filter((file) => kindAt(file) === "file").map((file) => readFileSync(file, "utf8")).join("\n");
  const cargoFolder = (key: string) =>
    RegExp(`^[^#\\n]*\\b${key}\\s*=\\s*["'](.*)`, "m").exec(cargoSettings)?.[1];
  const folders: Environment = {
    CARGO_TARGET_DIR: cargoFolder("target-dir"),
    CARGO_BUILD_BUILD_DIR: cargoFolder("build-dir"),
    ...env,
  };
  const shared = BUILD_VARIABLES.filter((name) =>
    isAbsolute(folders[name] ?? "") || folders[name]?.startsWith("..")
  );
  return Object.fromEntries(shared.map((name) => [name, join(`${tree}.build`, name.toLowerCase())]));
}

export function isInside(path: string, folder: string): boolean {
  return isAbsolute(path) && (realPath(path) + sep).startsWith(realPath(folder) + sep);
}

/** The same place in the tree, for a path in the checkout. */
function inTree(path: string, { top }: PlanConfig, tree: string): string {
  const isCheckouts = isInside(path, top) && !isInside(path, tree) && !path.startsWith(`${tree}.build`);
  return isCheckouts ? join(tree, relative(top, realPath(path))) : path;
}

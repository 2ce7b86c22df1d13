// A project's `setup` and `verify`, guessed from its files. Each install may update its lock file, since a task
// that adds a dependency needs that.
import { join } from "node:path";
import { kindAt } from "../project/folders.ts";
import { valueAt } from "../project/json.ts";
import { readTextFile } from "../project/text.ts";
import type { Settings } from "../plans/file/settings.ts";

const MAX_MANIFEST_BYTES = 4 * 1024 * 1024;

export type ProjectCommands = Pick<Settings, "setup" | "verify">;

export function detectCommands(dir: string): ProjectCommands {
  const has = (name: string) => kindAt(join(dir, name)) !== undefined;
  const read = (name: string) => {
    try {
      return readTextFile(join(dir, name), MAX_MANIFEST_BYTES);
    } catch {
      return "";
    }
  };
  const makefile = read("GNUmakefile") + read("Makefile") + read("makefile");
  const target = ["test", "check"].find((name) => new RegExp(`^${name}\\s*:(?!=)`, "m").test(makefile));
  const found: (ProjectCommands | false)[] = [
    has("package.json") && nodeCommands(read("package.json"), has),
    has("Cargo.toml") && { setup: "cargo fetch", verify: "cargo test" },
    has("go.mod") && { setup: "go mod download", verify: "go test ./..." },
    ["pyproject.toml", "setup.py", "requirements.txt", "pytest.ini"].some(has) && pythonCommands(has),
  ];
  const usable = found.filter((commands) => commands !== false);
  return usable.find(({ verify }) => verify) ?? { ...usable[0], ...target && { verify: `make ${target}` } };
}

function nodeCommands(manifest: string, has: (name: string) => boolean): ProjectCommands {
  let parsed;
  try {
    parsed = JSON.parse(manifest);
  } catch {
    return {};
  }
  const named = String(valueAt(parsed, ["packageManager"])).split("@")[0];
  const script = valueAt(parsed, ["scripts", "test"]);
  // `npm init` writes a test script that only fails.
  const hasTests = typeof script === "string" && !script.includes("no test specified");
  // With CI set, pnpm and later versions of Yarn would refuse to change the lock file.
  const [manager, setup] = named === "pnpm" || has("pnpm-lock.yaml")
    ? ["pnpm", "pnpm install --no-frozen-lockfile"]
    : named === "yarn" || has("yarn.lock")
    ? ["yarn", has(".yarnrc.yml") ? "yarn install --no-immutable" : "yarn install"]
    : ["npm", "npm install"];
  return { setup, ...hasTests && { verify: `${manager} test` } };
}

function pythonCommands(has: (name: string) => boolean): ProjectCommands {
  if (has("uv.lock")) return { setup: "uv sync", verify: "uv run pytest" };
  if (has("poetry.lock")) return { setup: "poetry lock && poetry install", verify: "poetry run pytest" };
  // Each tree gets an environment of its own, so that one task's packages do not reach another.
  const [python, own] = process.platform === "win32"
    ? ["python", ".venv\\Scripts\\python"]
    : ["python3", ".venv/bin/python"];
  const packages = [
    ...["requirements.txt", "requirements-dev.txt"].filter(has).map((name) => `-r ${name}`),
    ...!has("requirements.txt") && (has("pyproject.toml") || has("setup.py")) ? ["-e ."] : [],
    "pytest",
  ];
  return {
    setup: `${python} -m venv .venv && ${own} -m pip install -q ${packages.join(" ")}`,
    verify: `${own} -m pytest`,
  };
}

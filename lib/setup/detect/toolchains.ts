// The tools that `init` knows, with the commands that are usual for a project of each. Every install may update its
// lock file, since a task that adds a dependency needs that.
import { filesIn, type ProjectFiles } from "./project-files.ts";

export interface Toolchain {
  /** The file that shows that the project uses it. */
  manifest: string;
  /** Matches the programs that need its install. */
  programs: RegExp;
  install?: string;
  /** The build and the static checks. */
  checks?: string[];
  test?: string;
}

const onWindows = process.platform === "win32";
/** Each tree gets an environment of its own, so that one task's packages do not reach another. */
export const VENV = onWindows ? ".venv\\Scripts\\" : ".venv/bin/";
export const PYTHON_TOOL = /^(python3?|pytest|tox|nox|mypy|pyright|ruff|black|flake8|isort|pylint|coverage)$/;

/** Those that the folder has, in the order in which their tests are preferred. `seen` is a program that CI runs. */
export function toolchainsIn(files: ProjectFiles, seen = ""): Toolchain[] {
  const { has, read, list } = files;
  const named = (pattern: RegExp) => list(".").find((name) => pattern.test(name)) ?? "";
  const wrapper = (name: string, otherwise: string) =>
    has(name) ? (onWindows ? name : `./${name}`) : otherwise;
  const makefile = named(/^(GNUm|M|m)akefile$/);
  const target = ["test", "check"].find((name) => new RegExp(`^${name}\\s*:(?!=)`, "m").test(read(makefile)));
  const [configure, build, ctest] = cmakeCommands(files);
  return [
    {
      manifest: named(/^deno\.jsonc?$/),
      programs: /^deno$/,
      install: "deno install",
      test: /"test"\s*:\s*("|\{\s*"(command|description))/.test(read("deno.json", "deno.jsonc"))
        ? "deno task test"
        : "deno test -A",
    },
    node(files),
    {
      manifest: named(/^Cargo\.toml$/),
      programs: /^cargo$/,
      install: "cargo fetch",
      test: "cargo test --workspace",
    },
    {
      manifest: named(/^go\.mod$/),
      programs: /^go(fmt)?$/,
      install: "go mod download",
      checks: ["go vet ./..."],
      test: "go test ./...",
    },
    {
      manifest: named(/^(pyproject\.toml|setup\.py|requirements\.txt|pytest\.ini)$/),
      ...python(files, seen),
    },
    {
      manifest: named(/^(build|settings)\.gradle(\.kts)?$/),
      programs: /^gradlew?$/,
      test: `${wrapper("gradlew", "gradle")} build`,
    },
    { manifest: named(/^pom\.xml$/), programs: /^mvnw?$/, test: `${wrapper("mvnw", "mvn")} -B verify` },
    { manifest: named(/\.(slnx?|[cf]sproj)$/), programs: /^dotnet$/, test: "dotnet test" },
    {
      manifest: named(/^CMakeLists\.txt$/),
      programs: /^(cmake|ctest)$/,
      checks: [configure, build],
      test: /enable_testing|include\s*\(\s*CTest/i.test(read("CMakeLists.txt")) ? ctest : undefined,
    },
    { manifest: makefile, programs: /^make$/, test: target && `make ${target}` },
  ].filter(({ manifest }) => manifest);
}

/** The toolchain whose install a program needs in that folder. */
export function toolchainFor(program: string, dir: string): Toolchain | undefined {
  const all = toolchainsIn(filesIn(dir), program);
  // A task runner or a script of the project's needs whatever the project installs.
  if (/^(make|just|bash|sh)$|\//.test(program)) return all[0];
  return all.find(({ programs }) => programs.test(program)) ??
    (PYTHON_TOOL.test(program) || /^pip3?$/.test(program)
      ? all.find(({ test }) => test?.endsWith("pytest"))
      : undefined);
}

/** To configure, build and test, in a folder that is not one of the project's sources. */
export function cmakeCommands({ has }: ProjectFiles): [string, string, string] {
  const folder = has("build") && !has("build/CMakeCache.txt") ? "cmake-build" : "build";
  return [
    `cmake -S . -B ${folder}`,
    `cmake --build ${folder}`,
    `ctest --test-dir ${folder} --output-on-failure --no-tests=error`,
  ];
}

function node({ has, read, scripts }: ProjectFiles): Toolchain {
  const [, named, major] = /"packageManager"\s*:\s*"(\w+)@(\d+)/.exec(read("package.json")) ?? [];
  // With CI set, pnpm and later versions of Yarn would refuse to change the lock file.
  const [manager, install] = named === "pnpm" || has("pnpm-lock.yaml", "pnpm-workspace.yaml")
    ? ["pnpm", "pnpm install --no-frozen-lockfile"]
    : named === "bun" || has("bun.lock", "bun.lockb")
    ? ["bun run", "bun install"]
    : named === "yarn" || has("yarn.lock")
    ? ["yarn", has(".yarnrc.yml") || Number(major) > 1 ? "yarn install --no-immutable" : "yarn install"]
    : ["npm", "npm install"];
  // `npm init` writes a test script that only fails.
  const isUsable = (name: string) =>
    !/no test specified|--(fix|write|watch)/.test(scripts()[name] ?? "--fix");
  return {
    manifest: has("package.json") ? "package.json" : "",
    programs: /^(npm|npx|pnpm|yarn|bunx?|node)$/,
    install,
    checks: ["build", "lint", "typecheck", "type-check"].filter(isUsable).map((name) =>
      `${manager.split(" ")[0]} run ${name}`
    ),
    test: isUsable("test") ? `${manager} test` : undefined,
  };
}

function python({ has, read }: ProjectFiles, seen: string): Omit<Toolchain, "manifest"> {
  const project = read("pyproject.toml");
  // A development group or extra: a list in its table, or one of Poetry's tables.
  const namesIn = (table: string) =>
    project.split(/^\[/m).find((part) => part.startsWith(`${table}]`))?.match(
      /^(dev|tests?|testing)(?=\s*=)/gm,
    ) ?? [];
  const [groups, extras] = [namesIn("dependency-groups"), namesIn("project.optional-dependencies")];
  const flags = (flag: string, names: string[]) => names.map((name) => ` ${flag} ${name}`).join("");
  if (seen === "poetry" || has("poetry.lock") || /^\[tool\.poetry[\].]/m.test(project) && !has("uv.lock")) {
    const optional = project.match(/(?<=^\[tool\.poetry\.group\.)(dev|tests?|testing)(?=\])/gm) ?? [];
    return {
      programs: /^poetry$/,
      install: `poetry lock && poetry install${flags("--with", optional)}`,
      test: "poetry run pytest",
    };
  }
  if (seen === "uv" || has("uv.lock") || /^\[tool\.uv[\].]/m.test(project)) {
    return {
      programs: /^uvx?$/,
      install: `uv sync${flags("--group", groups)}${flags("--extra", extras)}`,
      test: "uv run pytest",
    };
  }
  const lists = ["requirements.txt", "requirements-dev.txt", "requirements-test.txt"].filter((name) =>
    has(name)
  );
  const own = /^\[(project|build-system)\]/m.test(project) || has("setup.py");
  const packages = flags("-r", lists) + (!own ? "" : extras.length > 0 ? ` -e ".[${extras}]"` : " -e .");
  return {
    programs: PYTHON_TOOL,
    install: `${
      onWindows ? "python" : "python3"
    } -m venv .venv && ${VENV}python -m pip install -q${packages} pytest`,
    test: `${VENV}python -m pytest`,
  };
}

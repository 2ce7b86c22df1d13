// Sorts a CI job's commands by what they are for.
import { join } from "node:path";
import { shellWord } from "../../base/shell.ts";
import { filesIn } from "./project-files.ts";
import { commandsInScript, type ScriptCommand } from "./shell-script.ts";
import { cmakeCommands, PYTHON_TOOL } from "./toolchains.ts";
import type { Job } from "./workflows.ts";

export interface JobCommand {
  /** `unclear` may be a check, but cannot be run as it is written. */
  kind: "install" | "build" | "check" | "test" | "unclear";
  text: string;
  program: string;
  /** Its folder, from the project's top. */
  dir: string;
  /** Assignments to put before it. */
  variables: string[];
}

const TOOL =
  /^(npm|npx|pnpm|yarn|bunx?|node|deno|uvx?|poetry|cargo|go|gradlew?|mvnw?|dotnet|cmake|ctest|make|just)$/;
const INSTALL =
  /^((npm|pnpm|bun|deno|yarn|poetry) (ci|install|i)|uv sync|yarn(?=( -\S+)*$)|(python3? -m )?pip3? install)( |$)/;
/** Shell plumbing, and what prepares the machine or reports on it. */
const IRRELEVANT = new RegExp(
  "^(sudo|apt|apt-get|brew|choco|curl|wget|tar|jq|git|gh|rustup|pipx|corepack)( |$)|" +
    "^(echo|printf|cat|ls|pwd|mkdir|touch|rm|cp|mv|ln|chmod|set|unset|export|source|sleep|exit|then|elif|do)( |$)|" +
    "^[{}|]|^\\w+=\\$\\(|pip --version|" +
    "^(?!mvn|\\./mvnw)\\S+ (tool |self |python |pip |env |mod )?(install|uninstall|add|remove|update|get|config|set|cache|restore|fetch|download|use|info|env|version|ls|list|audit|clean$|-E)\\b|" +
    " --version$|^\\S+ (-[vV]|--info)$|GITHUB_(ENV|OUTPUT|PATH|STEP)|playwright install|^(\\.|\\[+) ",
);
const PUBLISHES =
  /[pP]ublish|[dD]eploy|[uU]pload|\b(push|login)\b|(?<![a-z=]|--|-c |--config\w* |--profile )release|codecov|coveralls|sonar|secrets\./;
/** Measures, rewrites files, or needs a browser, a container or another toolchain. */
const UNSUITABLE =
  /(?<!-)bench|\bperf\b|[: ]fix\b|--fix|--write|\.ps1|e2e|playwright|cypress|^docker|^cargo .*--target|^cargo (?!build|check|test|clippy|fmt|doc |run|nextest|xtask)/;
const TEST =
  /(?<![a-z]|--)(py|vi|c|doc|unit|nex)?tests?\b|jest|mocha|make cover|\b[tn]ox\b|(make|gradlew?)\b.* check\b|gradlew? .*build|mvnw? .*(verify|install|package)/;
export const CHECK =
  /\S*(lint|fmt|format|(?<![_-])typ(e|ing)|tsc\b|clippy|\bvet\b|mypy|pyright|ruff|black|flake8|prettier|biome|knip|check)\S*/g;
const CHECKING_ACTION = /lint|ruff|clippy|pre-commit|typos|format|check(?!out)|test(?!-)|\/workflows\//;
/** Variables that change what a command checks. */
const SETTING = /(FLAGS|_OPTIONS|_?ENV|^TZ|_MODULE|_ENABLED)$/;

export function commandsOf(job: Job, top: string): JobCommand[] {
  const commands = job.steps.flatMap((step): JobCommand[] => {
    if (step.run) return [...commandsInScript(step)].flatMap((command) => classify(command, top));
    return CHECKING_ACTION.test(step.uses) ? [atTop("unclear", `uses: ${step.uses.split("@")[0]}`, "")] : [];
  });
  // What follows the last check packs or ships the result, unless it is plainly the build.
  const last = commands.findLastIndex(({ kind }) => kind === "test" || kind === "check");
  return withCmakeInTree(commands, top).map((command) =>
    command.kind === "build" && commands.indexOf(command) > last && !/build/.test(command.text)
      ? { ...command, kind: "unclear" }
      : command
  );
}

function classify({ text, dir, env, isPlain }: ScriptCommand, top: string): JobCommand | [] {
  const bare = text.replace(/^(then |do |\w+=("[^"]*"|\S*) )+/, "");
  const program = bare.split(" ")[0]!.replace(/^\.\/(?=gradlew|mvnw)/, "");
  const kind = kindOf(bare, program, join(top, dir));
  if (!kind) return [];
  const canRun = isPlain && !dir.startsWith("..") && filesIn(top).has(dir);
  const variables = Object.entries(env)
    .filter(([name, value]) => SETTING.test(name) && /^[^$]+$/.test(`${value}`))
    .map(([name, value]) => `${name}=${shellWord(`${value}`)}`);
  return { kind: canRun || kind === "install" ? kind : "unclear", text, program, dir, variables };
}

function atTop(kind: JobCommand["kind"], text: string, program = "cmake"): JobCommand {
  return { kind, text, program, dir: ".", variables: [] };
}

function kindOf(command: string, program: string, dir: string): JobCommand["kind"] | undefined {
  const files = filesIn(dir);
  if (INSTALL.test(command)) return "install";
  if (/^git diff .*--(exit-code|quiet)/.test(command)) return "check";
  if (IRRELEVANT.test(command)) return undefined;
  const script =
    /^(npm|pnpm|yarn|bun) /.test(command) && files.scripts()[command.replace(/^\S+ (run )?| .*/g, "")] || "";
  if (PUBLISHES.test(command) || /\b(publish|deploy|semantic-release)\b(?!.*--dry-run)/.test(script)) {
    return TEST.test(command) ? "unclear" : undefined;
  }
  const isOwnScript = program.includes("/") && files.has(program) || /^(ba)?sh [\w./]/.test(command);
  const isTest = TEST.test(command) && !/skip\S*test|test\.skip|--no-run|-x test/i.test(command);
  const isKnown = TOOL.test(program) || PYTHON_TOOL.test(program) || isOwnScript;
  if (!isKnown || UNSUITABLE.test(command)) return "unclear";
  if (isOwnScript && /install|setup|bootstrap/.test(program)) return "unclear";
  if (command.match(CHECK) && !/^(make|\S*gradlew?|\S*mvnw?|ctest|\S+ test) /.test(command)) return "check";
  if (isTest || /^make \w*test/.test(command) || TEST.test(script) && !/build/.test(command)) return "test";
  return command.match(CHECK) ? "check" : "build";
}

/** CI builds with CMake in all sorts of folders, so only the project's own options are kept from its commands. */
function withCmakeInTree(commands: JobCommand[], top: string): JobCommand[] {
  const first = commands.find(({ program, text }) => program === "cmake" && !/--(build|install)/.test(text));
  if (!first || /--preset|--workflow/.test(first.text) || !filesIn(top).has("CMakeLists.txt")) {
    return commands;
  }
  const ofCmake = commands.filter(({ program }) => /^(cmake|ctest|make|ninja)$/.test(program));
  const options = first.text.split("||")[0]!.match(
    /(?<= )-D ?(?!CMAKE_(?!BUILD_TYPE|C(XX)?_STANDARD))\w+(:\w+)?=[\w.-]+(?= |$)/g,
  ) ?? [];
  const [configure, build, test] = cmakeCommands(filesIn(top));
  const hasTests = ofCmake.some(({ text }) =>
    /^ctest|^(make|ninja|cmake --build).* (test|check)\b/.test(text)
  );
  return [
    atTop("build", [configure, ...options].join(" ")),
    atTop("build", build),
    ...hasTests ? [atTop("test", test)] : [],
    ...commands.filter((command) => !ofCmake.includes(command)),
  ];
}

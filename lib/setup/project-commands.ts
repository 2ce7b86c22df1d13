// Chooses a project's `setup` and `verify`: what its CI runs, or else what is usual for its manifests.
import { join } from "node:path";
import { shellWord } from "../base/shell.ts";
import { listSome, quoted } from "../base/words.ts";
import { CHECK, commandsOf, type JobCommand } from "./detect/job-commands.ts";
import { filesIn } from "./detect/project-files.ts";
import { PYTHON_TOOL, toolchainsIn, VENV } from "./detect/toolchains.ts";
import { type Job, readWorkflows } from "./detect/workflows.ts";

export interface ProjectCommands {
  setup?: string;
  verify?: string;
  /** For the user: where each command came from, and what of CI is not among them. */
  account: string[];
}

type Sourced = JobCommand & { source: string; purpose: string };

const RELEASE_JOB = /publish|deploy|release|pages|codeql|autofix|bench|fuzz/i;
const OTHER_SYSTEM = /windows|macos/i;
/** Jobs that try unusual platforms, toolchains or dependencies. */
const SPECIAL_JOB =
  /windows|macos|nightly|beta|miri|msrv|minim|wasm|cross|sanit|valgrind|e2e|integration|browser|perf|size|cover|compat|downstream|\bdocs?\b|website|example/i;
const MAIN_JOB = /job (unit[-_]?)?(tests?|ci|build|main|linux)$/i;
/** The options of an install that choose what is installed. */
const INSTALL_OPTION = /--(legacy-peer-deps|all-(extras|groups|packages)|(extras?|group|with)[ =][\w,-]+)/g;

export function detectCommands(top: string): ProjectCommands {
  const { jobs, unreadable } = readWorkflows(filesIn(top));
  const { chosen, leftOut } = chooseFromCi(jobs, top);
  const testsInCi = chosen.some(({ kind }) => kind === "test");
  const usual = testsInCi
    ? undefined
    : toolchainsIn(filesIn(top)).sort((a, b) => Number(!a.test) - Number(!b.test))[0];
  const verify = new Map(
    chosen.filter(({ kind }) => kind !== "install").map((command) => [lineFor(command, top), command.source]),
  );
  const setup = installsFor(chosen, top);
  if (usual) {
    for (const line of [verify.size > 0 ? [] : usual.checks ?? [], usual.test ?? []].flat()) {
      verify.set(line, usual.manifest);
    }
    const { install, manifest } = usual.install ? usual : toolchainsIn(filesIn(top))[0]!;
    if (install && ![...setup.values()].includes(manifest)) setup.set(install, manifest);
  }
  const listed = (key: string, lines: Map<string, string>) =>
    [...lines].map(([line, source]) => `  ${key}: ${line}   (from ${source})`);
  const notes = [...unreadable.map((path) => `${path}, which is not a valid workflow`), ...leftOut];
  return {
    ...setup.size > 0 && { setup: [...setup.keys()].join("\n") },
    ...verify.size > 0 && { verify: [...verify.keys()].join("\n") },
    account: [
      ...listed("setup", setup),
      ...listed("verify", verify),
      ...testsInCi ? [] : [
        "iab could not tell from .github/workflows how CI runs the tests, " +
        (usual?.test
          ? `so it guessed from ${usual.manifest}. Check that.`
          : 'and found no test command. Until "verify" has one, no work is tested.'),
      ],
      ...notes.length > 0 ? ["Left out of what CI runs:", ...notes.map((note) => `  ${note}`)] : [],
    ],
  };
}

/** One job's tests for each tool and folder, and from the other jobs each further kind of check, and a build. */
function chooseFromCi(jobs: Job[], top: string): { chosen: Sourced[]; leftOut: string[] } {
  const isSpecial = ({ source, runner, steps, hasServices }: Job) =>
    hasServices || SPECIAL_JOB.test(`${source} ${runner}`) || steps.some(({ uses }) => /nightly/.test(uses));
  const rank = (job: Job) => 2 * Number(isSpecial(job)) + Number(!MAIN_JOB.test(job.source));
  const purposeOf = ({ kind, dir, program, text }: JobCommand) =>
    [kind, dir, kind === "check" ? text.match(CHECK) : toolchainFor(program, join(top, dir))?.manifest]
      .join();
  const read = jobs.filter(({ source }) => !RELEASE_JOB.test(source.replace(/.*(test|ci\b).*,/i, "")))
    .sort((a, b) => rank(a) - rank(b))
    .map((job) => ({
      job,
      commands: commandsOf(job, top).map((command) => ({
        ...command,
        source: job.source,
        purpose: purposeOf(command),
      })),
    }));
  const [checks, tests]: [Sourced[], Sourced[]] = [[], []];
  const isNew = (command: Sourced) =>
    ![...checks, ...tests].some(({ purpose }) => purpose === command.purpose);
  for (const { job, commands } of read) {
    const isWanted = (command: Sourced) =>
      command.kind === "test" && isNew(command) &&
      (tests.length === 0 || !isSpecial(job) && toolchainFor(command.program, join(top, command.dir)));
    if (commands.some(isWanted)) tests.push(...commands.filter(({ kind }) => kind !== "unclear"));
  }
  // A job's checks may rest on its other steps, or on files from another job.
  const standsAlone = ({ job, commands }: typeof read[0]) =>
    !job.steps.some(({ uses }) => /download-artifact/.test(uses)) &&
    !commands.some(({ kind, program }, at) =>
      kind === "unclear" && program && commands.slice(at).some(({ kind }) => kind === "check")
    );
  for (const { commands } of read.filter((one) => !isSpecial(one.job) && standsAlone(one))) {
    const isWanted = (command: Sourced) =>
      isNew(command) &&
      (command.kind === "check" || command.kind === "build" && /\bbuild$/.test(command.text));
    const last = commands.findLastIndex(isWanted);
    checks.push(
      ...commands.slice(0, last + 1).filter((command) =>
        isWanted(command) || /install|build/.test(command.kind)
      ),
    );
  }
  const chosen = [...checks, ...tests];
  const others = read.filter(({ job }) => tests.length === 0 || !OTHER_SYSTEM.test(job.runner)).flatMap((
    { commands },
  ) => commands).filter((command) =>
    command.kind !== "install" &&
    !chosen.some(({ text, dir }) => text === command.text && dir === command.dir)
  );
  const leftOut = [...new Set(others.map(({ source }) => source))].map((source) => {
    const texts = new Set(others.filter((other) => other.source === source).map(({ text }) => quoted(text)));
    return `${source}: ${listSome([...texts], 2)}`;
  });
  const served = read.find(({ job, commands }) => job.hasServices && tests.includes(commands.at(-1)!));
  return {
    chosen,
    leftOut: served ? [`${served.job.source}: its services, which you have to start`, ...leftOut] : leftOut,
  };
}

function toolchainFor(program: string, dir: string) {
  const all = toolchainsIn(filesIn(dir), program);
  // A task runner or a script of the project's needs whatever the project installs.
  if (/^(make|just|bash|sh)$|\//.test(program)) return all[0];
  return all.find(({ programs }) => programs.test(program)) ??
    (PYTHON_TOOL.test(program) || /^pip3?$/.test(program)
      ? all.find(({ test }) => test?.endsWith("pytest"))
      : undefined);
}

/** Each install that the commands need, with the manifest that it reads. */
function installsFor(commands: Sourced[], top: string): Map<string, string> {
  const installs = new Map<string, string>();
  for (const { program, dir, kind } of commands.filter(({ text }) => !/pip3? install/.test(text))) {
    // A workspace's members are installed from its top, unless CI installs them one by one.
    const at = kind === "install" || !toolchainFor(program, top) ? dir : ".";
    const { install, manifest } = toolchainFor(program, join(top, at)) ?? {};
    if (!install) continue;
    const own = commands.filter((other) =>
      other.kind === "install" && other.dir === at &&
      toolchainFor(other.program, join(top, at))?.install === install
    );
    const options = new Set(
      own.flatMap(({ text }) =>
        install.includes("pip install") ? packagesIn(text) : text.match(INSTALL_OPTION) ?? []
      ),
    );
    const usual = options.size > 0 ? install.replace(/ --(group|extra|with) \S+/g, "") : install;
    installs.set(inFolder(at, [usual, ...options].join(" ")), join(at, manifest!));
  }
  return installs;
}

function packagesIn(pipInstall: string): string[] {
  return /[$|]/.test(pipInstall) ? [] : [pipInstall.replace(/.*? install | --user/g, "")];
}

/** The command as a plan runs it: in the project's Python environment, and free to fetch a new dependency. */
function lineFor({ text, program, dir, variables }: JobCommand, top: string): string {
  const { install = "", test = "" } = toolchainFor(program, join(top, dir)) ?? {};
  let line = text.replace(/(?<=^(uv|cargo|dotnet) .*) --(locked|frozen|no-restore)\b/g, "").replace(
    /^git diff --[\w-]+$/,
    '$& -- :/ ":!*.lock" ":!*-lock.*"',
  );
  if (test.endsWith("pytest") && !/^(uv|poetry)/.test(program)) {
    line = !install.includes(VENV)
      ? `${install.split(" ")[0]} run ${line}`
      : PYTHON_TOOL.test(program)
      ? line.replace(program, VENV + program)
      : `PATH="$PWD/${VENV}:$PATH" ${line}`;
  }
  // cmd cannot set a variable for one command.
  return inFolder(dir, [...process.platform === "win32" ? [] : variables, line].join(" "));
}

function inFolder(dir: string, command: string): string {
  return dir === "." ? command : `(cd ${shellWord(dir)} && ${command})`;
}

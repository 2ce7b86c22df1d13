// Chooses a project's `setup` and `verify`: what its CI runs, or else what is usual for its manifests.
import { join } from "node:path";
import { shellWord } from "../base/shell.ts";
import { chooseFromCi } from "./detect/ci-choice.ts";
import type { JobCommand } from "./detect/job-commands.ts";
import { filesIn } from "./detect/project-files.ts";
import { PYTHON_TOOL, toolchainFor, toolchainsIn, VENV } from "./detect/toolchains.ts";
import { readWorkflows } from "./detect/workflows.ts";

export interface ProjectCommands {
  setup?: string;
  verify?: string;
  /** For the user: where each command came from, and what of CI is not among them. */
  account: string[];
}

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

/** Each install that the commands need, with the manifest that it reads. */
function installsFor(commands: JobCommand[], top: string): Map<string, string> {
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

// Chooses from CI's jobs: one job's tests for each tool and folder, and from the others a build and each further check.
import { join } from "node:path";
import { listSome, quoted } from "../../base/words.ts";
import { CHECK, commandsOf, type JobCommand } from "./job-commands.ts";
import { toolchainFor } from "./toolchains.ts";
import type { Job } from "./workflows.ts";

/** Two commands with one `purpose` check much the same thing. */
export type CiCommand = JobCommand & { source: string; purpose: string };
type ReadJob = Job & { commands: CiCommand[] };

const RELEASE_JOB = /publish|deploy|release|pages|codeql|autofix|bench|fuzz/i;
const OTHER_SYSTEM = /windows|macos/i;
/** Jobs that try unusual platforms, toolchains or dependencies. */
const SPECIAL_JOB = new RegExp(
  "windows|macos|nightly|beta|miri|msrv|minim|wasm|cross|sanit|valgrind|e2e|integration|browser|perf|size|" +
    "install|legacy|cover|compat|downstream|\\bdocs?\\b|website|example",
  "i",
);
const MAIN_JOB = /job (unit[-_]?)?(tests?|ci|build|main|linux|ubuntu)$/i;

export function chooseFromCi(all: Job[], top: string): { chosen: CiCommand[]; leftOut: string[] } {
  const rank = (job: Job) => 2 * Number(isSpecial(job)) + Number(!MAIN_JOB.test(job.source));
  // A file named like test-and-release.yml is judged by its jobs' names alone.
  const jobs = all.filter(({ source }) => !RELEASE_JOB.test(source.replace(/.*(test|ci\b).*,/i, "")))
    .sort((a, b) => rank(a) - rank(b))
    .map((job) => readJob(job, top));
  const [checks, tests]: [CiCommand[], CiCommand[]] = [[], []];
  const isNew = ({ purpose }: CiCommand) => ![...checks, ...tests].some((taken) => taken.purpose === purpose);
  const leftOut: string[] = [];
  for (const job of jobs) {
    const suites = job.commands.filter((command) => command.kind === "test" && isNew(command));
    const addsTool = !isSpecial(job) &&
      suites.some(({ program, dir }) => toolchainFor(program, join(top, dir)));
    if (suites.length === 0 || tests.length > 0 && !addsTool) continue;
    tests.push(...job.commands.filter(({ kind }) => kind !== "unclear"));
    if (job.hasServices) leftOut.push(`${job.source}: its services, which you have to start`);
  }
  const isWanted = (command: CiCommand) =>
    isNew(command) && (command.kind === "check" || command.kind === "build" && /\bbuild$/.test(command.text));
  for (const { commands } of jobs.filter((job) => !isSpecial(job) && standsAlone(job))) {
    const upToLast = commands.slice(0, commands.findLastIndex(isWanted) + 1);
    checks.push(...upToLast.filter((command) => isWanted(command) || /install|build/.test(command.kind)));
  }
  const chosen = [...checks, ...tests];
  const told = jobs.filter(({ runner }) => tests.length === 0 || !OTHER_SYSTEM.test(runner));
  return { chosen, leftOut: [...leftOut, ...notChosen(told, chosen)] };
}

function readJob(job: Job, top: string): ReadJob {
  const commands = commandsOf(job, top).map((command) => {
    const { kind, dir, program, text } = command;
    const subject = kind === "check" ? text.match(CHECK) : toolchainFor(program, join(top, dir))?.manifest;
    return { ...command, source: job.source, purpose: `${kind} ${dir} ${subject}` };
  });
  return { ...job, commands };
}

function isSpecial({ source, runner, steps, hasServices }: Job): boolean {
  return hasServices || SPECIAL_JOB.test(`${source} ${runner}`) ||
    steps.some(({ uses }) => /nightly/.test(uses));
}

/** False if its checks may rest on files from another job, or on a command that cannot be taken. */
function standsAlone({ steps, commands }: ReadJob): boolean {
  const beforeCheck = commands.slice(0, commands.findLastIndex(({ kind }) => kind === "check") + 1);
  return !steps.some(({ uses }) => /download-artifact/.test(uses)) &&
    !beforeCheck.some(({ kind, program }) => kind === "unclear" && program);
}

/** A line for each job. */
function notChosen(jobs: ReadJob[], chosen: CiCommand[]): string[] {
  const others = jobs.flatMap(({ commands }) => commands).filter(({ kind, text, dir }) =>
    kind !== "install" && !chosen.some((taken) => taken.text === text && taken.dir === dir)
  );
  return [...new Set(others.map(({ source }) => source))].map((source) => {
    const texts = new Set(others.filter((other) => other.source === source).map(({ text }) => quoted(text)));
    return `${source}: ${listSome([...texts], 2)}`;
  });
}

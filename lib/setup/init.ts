import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join, sep } from "node:path";
import { BusError, describeProblem, messageOf, systemCode } from "../base/errors.ts";
import { quoted } from "../base/words.ts";
import type { LineSite } from "../clients/client.ts";
import { READ_ONLY_GIT, simpleCommands } from "../clients/common.ts";
import { MODEL_RUNNERS } from "../clients/list.ts";
import { programsIn } from "../plans/file/checks.ts";
import { findSandbox } from "../runner/sandbox.ts";
import { shimIn } from "../runner/shim.ts";
import { kindAt, realPath } from "../project/folders.ts";
import { findProgram } from "../project/programs.ts";
import { findProject, mainWorkTree, ROSTER_FILE, type Surroundings } from "../project/project.ts";
import { chooseClients, noClientFound, writeMissingFiles } from "./local-clients.ts";
import { detectCommands, type ProjectCommands } from "./project-commands.ts";
import { hideFromHooks, inProjectStyle } from "./roster-style.ts";

// The default of 4 suits a loop breaker for long tasks, but would stop a first try at its fifth task.
const WAKES_PER_HOUR = 20;

/** Writes a roster for the named clients, or those on PATH, and returns what to tell the user. */
export function init(
  surroundings: Surroundings,
  names: string[],
  { onlyPrint, allow }: { onlyPrint: boolean; allow?: string },
): string {
  const { env, cwd, program } = surroundings;
  const { dataDir } = findProject(surroundings);
  const path = rosterTarget(surroundings);
  if (!onlyPrint && kindAt(path)) throw alreadyThere(path, program);
  const clients = chooseClients(names, { env, dir: cwd });
  if (clients.length === 0) throw noClientFound(`${program} init`);
  const found = detectCommands(dirname(path));
  const { account, ...plans } = found;
  const allowed = allow === undefined ? undefined : allowance(allow, found);
  const lines = clients.map((client) => ({
    client,
    ...client.launchLine({ dataDir, shim: shimIn(dataDir), allowed }),
  }));
  const agents = lines.map(({ client, launch, limits }) => ({
    name: client.id,
    specialties: [],
    notes: `${client.title}. It ${limits}.`,
    client_hints: client.hint ? [client.hint] : [],
    launch: launch && { ...launch, max_wakes_per_hour: WAKES_PER_HOUR },
  }));
  // A printed roster is all that is printed, so the account goes into a comment key.
  const told = onlyPrint ? { ...plans, "//": account.map((line) => line.trim()) } : plans;
  const text = inProjectStyle({ agents, ...Object.keys(plans).length > 0 && { plans: told } }, dirname(path));
  // `install` also writes these files, but without --allow.
  if (!onlyPrint || allowed) lines.forEach(writeMissingFiles);
  if (onlyPrint) return text;
  create(path, `${text}\n`, program);
  const testCommand =
    simpleCommands(plans.verify ?? "").findLast((command) => /test/.test(command))?.split(" -")[0] ??
      "COMMAND";
  return [
    `OK: wrote ${path} with ${clients.map((client) => client.id).join(", ")}.`,
    ...hideFromHooks(path)
      ? ["It is listed in .git/info/exclude, so that your hooks do not see it. To share it, use git add -f."]
      : [],
    "\nIn a plan, each agent gets a work tree and may run the project's commands. Outside plans:",
    ...lines.map(({ client, limits, advice }) =>
      `${client.id} ${limits}.\n  ${advice.replaceAll("npm test", testCommand)}`
    ),
    ...MODEL_RUNNERS.filter((runner) => findProgram(runner.program, env, cwd)).map(({ advice }) =>
      `\n${advice}`
    ),
    ...describeCommands(found, surroundings),
    ...reviewAdvice(agents.filter(({ launch }) => launch).map(({ name }) => name)),
    "\nNext:",
    `  ${program} plan draft "What you want built" --run`,
    `  ${program} do "Add a line to the README that says how to run the tests"`,
    `  ${program} install`,
  ].join("\n");
}

function allowance(allow: string, { verify }: ProjectCommands): LineSite["allowed"] {
  const wanted = allow.trim().toLowerCase().split(/[\s,]+/);
  const unknown = wanted.find((word) => word !== "tests" && word !== "commit");
  if (unknown !== undefined) {
    throw new BusError("usage", `--allow has ${quoted(unknown)}. It takes tests, commit or tests,commit.`);
  }
  const [tests, commits] = [wanted.includes("tests"), wanted.includes("commit")];
  if (tests && !verify) {
    throw new BusError(
      "not_found",
      "--allow tests needs a test command, and none was found in this project. Leave it out, and init says how to allow one by hand.",
    );
  }
  const git = commits ? ["git add", "git commit", ...READ_ONLY_GIT] : [];
  return { commands: [...new Set([...tests ? simpleCommands(verify!) : [], ...git])], commits };
}

function describeCommands(
  { setup = "", verify = "", account }: ProjectCommands,
  { env, cwd }: Surroundings,
): string[] {
  if (!setup && !verify) return ["", ...account];
  const { sandbox, problem } = findSandbox(env);
  const missing = programsIn(`${setup}\n${verify}`).filter((program) => !findProgram(program, env, cwd));
  return [
    `\nPlans will run these on each task's work, ${
      sandbox ? `in ${sandbox.name}` : "with your rights"
    }. To change them, edit "plans" in the roster.`,
    ...account,
    ...missing.map((program) => `Install ${program} first: it is not on PATH.`),
    ...problem ? [`They get no sandbox: ${describeProblem(problem)}`] : [],
  ];
}

function reviewAdvice([author, other]: string[]): string[] {
  return !author || other ? [] : [
    `\nA plan needs a second agent to review ${author}'s work. Copy its entry under another name, with ` +
    'another model in its command, or let it review in a fresh session: "plans": {"review": "any"}',
  ];
}

/** The roster that was named or that this project has, else a new one at the project's top. */
function rosterTarget(surroundings: Surroundings): string {
  const { rosterPath, rosterIsNamed } = findProject(surroundings);
  if (rosterIsNamed) return rosterPath!;
  const tree = mainWorkTree(realPath(surroundings.cwd));
  const isAboveRepository = rosterPath && tree?.startsWith(join(realPath(dirname(rosterPath)), sep));
  return rosterPath && !isAboveRepository ? rosterPath : join(tree ?? surroundings.cwd, ROSTER_FILE);
}

function create(path: string, text: string, program: string): void {
  try {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text, { flag: "wx" });
  } catch (error) {
    if (systemCode(error) === "EEXIST") throw alreadyThere(path, program);
    throw new BusError("invalid", `cannot write ${path} (${messageOf(error)}). Name another with --roster.`);
  }
}

function alreadyThere(path: string, program: string): BusError {
  return new BusError(
    "conflict",
    `${path} already exists, and was left as it is. Name a new file with --roster, or copy entries ` +
      `into it from: ${program} init --print`,
  );
}

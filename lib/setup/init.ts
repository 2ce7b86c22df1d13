import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join, sep } from "node:path";
import { BusError, messageOf, systemCode } from "../base/errors.ts";
import { quoted } from "../base/words.ts";
import type { LineSite } from "../clients/client.ts";
import { READ_ONLY_GIT, simpleCommands } from "../clients/common.ts";
import { MODEL_RUNNERS } from "../clients/list.ts";
import { shimIn } from "../runner/shim.ts";
import { kindAt, realPath } from "../project/folders.ts";
import { findProgram } from "../project/programs.ts";
import { findProject, mainWorkTree, ROSTER_FILE, type Surroundings } from "../project/project.ts";
import { chooseClients, noClientFound, writeMissingFiles } from "./local-clients.ts";
import { detectCommands, type ProjectCommands } from "./project-commands.ts";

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
  const plans = detectCommands(dirname(path));
  const allowed = allow === undefined ? undefined : allowance(allow, plans);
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
  const text = JSON.stringify({ agents, ...Object.keys(plans).length > 0 && { plans } }, null, 2);
  // `install` also writes these files, but without --allow.
  if (!onlyPrint || allowed) lines.forEach(writeMissingFiles);
  if (onlyPrint) return text;
  create(path, `${text}\n`, program);
  return [
    `OK: wrote ${path} with ${clients.map((client) => client.id).join(", ")}.`,
    ...lines.map(({ client, limits, advice }) => `\n${client.id} ${limits}.\n  ${advice}`),
    ...lines.filter((line) => line.launch).length > 1
      ? [
        "\nOutside plans they share one folder. Before they edit at the same time, give each a git work tree as launch.cwd.",
      ]
      : [],
    ...MODEL_RUNNERS.filter((runner) => findProgram(runner.program, env, cwd)).map(({ advice }) =>
      `\n${advice}`
    ),
    ...describePlans(plans, agents.filter(({ launch }) => launch).map(({ name }) => name)),
    "\nNext:",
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

function describePlans({ setup, verify }: ProjectCommands, launchable: string[]): string[] {
  const commands = [setup, verify].filter(Boolean).map((command) => `"${command}"`).join(" and then ");
  return [
    verify
      ? `\nPlans will run ${commands} on each task's work, with your rights and outside any sandbox. ` +
        'To change that, edit "plans" in the roster.'
      : `\nNo test command was found, so plans will ${
        setup ? `run only ${commands}` : "run nothing"
      }, and their ` +
        'work is not tested. Name one in the roster: "plans": {"verify": "COMMAND"}',
    ...launchable.length === 1
      ? [
        `A plan needs a second agent to review ${
          launchable[0]
        }'s work. Copy its entry under another name, with ` +
        'another model in its command, or let it review in a fresh session: "plans": {"review": "any"}',
      ]
      : [],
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

import { execFile } from "node:child_process";
import { MINUTE } from "../../base/time.ts";
import { VERSION } from "../../base/version.embed.ts";
import { plural } from "../../base/words.ts";
import { formerBusProblems } from "../../connect/former-buses.ts";
import { Session } from "../../connect/session.ts";
import { kindAt } from "../../project/folders.ts";
import { findProject, type Surroundings } from "../../project/project.ts";
import { readRoster } from "../../project/roster-file.ts";
import { entryFor } from "../../project/roster.ts";
import { shimIn } from "../../runner/shim.ts";
import { askAboutRoster, uncountedCaps } from "../../runner/supervisor/roster.ts";
import { runAlertCommand } from "../../status/alerts/alert-command.ts";
import { serverProgram } from "../install/registration.ts";
import { checkBus, checkImports, checkPairing } from "./bus-checks.ts";
import { checkClients } from "./client-checks.ts";
import {
  type Area,
  failure,
  type Finding,
  fromError,
  fromProblem,
  ok,
  splitMessage,
  warning,
} from "./finding.ts";
import { checkLaunches } from "./launch-checks.ts";
import { checkPlans } from "./plan-checks.ts";

const PREFIXES = { ok: "OK", warning: "WARNING", error: "ERROR" };

/** Runs every check, going on after one that fails. It starts no client and creates no bus. */
export async function examine(surroundings: Surroundings): Promise<Finding[]> {
  const runtime = await checkRuntime(surroundings);
  let session: Session;
  try {
    session = new Session(surroundings, {
      roster: "required",
      create: false,
      warn() {},
    });
  } catch (error) {
    return [...runtime, fromError("bus", error)];
  }
  const guarded = (area: Area, check: Promise<Finding[]>) => check.catch((error) => [fromError(area, error)]);
  try {
    const roster = await guarded("roster", checkRoster(session));
    const bus = await checkBus(session);
    const hub = await guarded("hub", Promise.resolve(session).then(checkPairing));
    const launches = session.roster ? await guarded("launch", checkLaunches(session, bus.answers)) : [];
    const shared = bus.answers ? await guarded("roster", checkRosterOnBus(session)) : [];
    const plans = session.roster ? await guarded("plans", checkPlans(session)) : [];
    return [
      ...runtime,
      ...bus.findings,
      ...checkImports(session),
      ...hub,
      ...roster,
      ...shared,
      ...launches,
      ...plans,
      ...await checkClients(session, bus.answers),
    ];
  } finally {
    await session.close();
  }
}

export function describeFindings(findings: Finding[]): string {
  const count = (wanted: Finding["level"]) =>
    plural(findings.filter(({ level }) => level === wanted).length, wanted);
  const lines = findings.map((finding) =>
    `${PREFIXES[finding.level]}: ${finding.area}: ${finding.message}.` +
    ("fix" in finding ? `\n  fix: ${finding.fix}` : "")
  );
  return [...lines, "", `${count("error")}, ${count("warning")}.`].join("\n");
}

async function checkRuntime(surroundings: Surroundings): Promise<Finding[]> {
  const { deno, node, sqlite } = process.versions;
  const running = ok(
    "runtime",
    `iab ${VERSION} on ${deno ? `Deno ${deno}` : `Node ${node}`} with SQLite ${sqlite}`,
  );
  const { dataDir } = findProject(surroundings);
  const shim = shimIn(dataDir);
  const { path } = shim;
  if (!kindAt(path)) return [running];
  const [program, ...args] = serverProgram(shim);
  const version = await new Promise<string | undefined>((resolve) =>
    execFile(
      program!,
      [...args, "--version"],
      { timeout: MINUTE },
      (error, stdout) => resolve(error ? undefined : stdout.trim()),
    )
  );
  const fix = `Run: ${surroundings.program} install`;
  if (version === VERSION) return [running, ok("runtime", `the launcher ${path} works`)];
  return [
    running,
    version === undefined
      ? failure("runtime", `the launcher ${path} does not start; its runtime may have been removed`, fix)
      : warning("runtime", `the launcher ${path} starts iab ${version}`, fix),
  ];
}

async function checkRosterOnBus(session: Session): Promise<Finding[]> {
  const { location, project, surroundings: { program } } = session;
  const former = location.source === "project" ? formerBusProblems(project, program) : [];
  return [
    ...former.map((problem) => fromProblem("warning", "bus", problem)),
    ...(await askAboutRoster(session)).map((problem) => fromProblem("warning", "roster", problem)),
  ];
}

async function checkRoster(session: Session): Promise<Finding[]> {
  if (session.project.rosterPath === undefined) {
    return [
      warning(
        "roster",
        "there is none, so no agent is launched",
        `Run: ${session.surroundings.program} init`,
      ),
    ];
  }
  await session.loadRoster();
  const roster = session.roster!;
  const strays = roster.entries.filter(({ fallback }) => fallback && !entryFor(roster, fallback));
  const findings = [
    ...roster.problems.map(({ parts, message }) =>
      fromProblem("error", "roster", parts ?? splitMessage(message))
    ),
    ...uncountedCaps(roster).map((problem) => fromProblem("warning", "roster", problem)),
    ...strays.map(({ name, fallback }) =>
      warning(
        "roster",
        `${name}'s fallback ${fallback} has no entry`,
        "Correct the name, or add an entry for it.",
      )
    ),
  ];
  return [ok("roster", `${roster.path} has ${plural(roster.entries.length, "usable agent")}`), ...findings];
}

/** For `doctor --alert`. */
export async function sendTestAlert(surroundings: Surroundings): Promise<Finding> {
  const { env, program } = surroundings;
  const { rosterPath } = findProject(surroundings);
  // The roster's own check says what is wrong with it.
  const roster = rosterPath === undefined ? undefined : await readRoster(rosterPath).catch(() => undefined);
  if (!roster?.alert) {
    return failure(
      "roster",
      "there is no usable alert",
      'Add to the roster: "alert": {"command": ["PROGRAM"]}',
    );
  }
  const error = await runAlertCommand(roster, env, {
    kind: "test",
    task_id: null,
    agent: null,
    problem: "This is a test of iab's alerts",
    next: `${program} status`,
  });
  return error === undefined
    ? ok("roster", "the alert's command took a test alert")
    : failure("roster", `the test alert was not sent: ${error}`, `Correct alert.command in ${roster.path}.`);
}

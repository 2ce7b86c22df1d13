// `plan check`, `plan run` and `do`.
import { statfsSync } from "node:fs";
import { BusError, messageOf } from "../../../base/errors.ts";
import { sameHost } from "../../../base/names.ts";
import { aborted, monotonicMs, SECOND, sleep } from "../../../base/time.ts";
import { listSome, plural } from "../../../base/words.ts";
import { branchOf } from "../../../plans/state/tables.ts";
import { persistently } from "../../../bus/client.ts";
import type { Session } from "../../../connect/session.ts";
import { withAlerts } from "../../../status/alerts/send-alerts.ts";
import type { LaunchSite } from "../../../runner/keeper/job.ts";
import type { LaunchSession } from "../../../runner/session.ts";
import { secretsOfPlan } from "../../../plans/serve/plan-secrets.ts";
import { type PlanReport, reportOf } from "../../../plans/report.ts";
import { folderOfPlan, type ServeOptions, servePlan } from "../../../plans/serve/serve.ts";
import { previewPlan, startPlan } from "../../../plans/serve/start.ts";
import { reloadRoster } from "../../../runner/supervisor/roster.ts";
import { spawnKeeper } from "../../../runner/supervisor/start-keeper.ts";
import { hostOf, launchSite } from "../../../runner/supervisor/wake.ts";
import type { PlanSource } from "../../../plans/folder.ts";
import { type LoadedPlan, loadPlan } from "../../../plans/file/load.ts";
import { busEnvironment } from "../../../project/bus-location.ts";
import { kindAt } from "../../../project/folders.ts";
import { secretsInRoster } from "../../../project/secret-values.ts";
import { commandLine } from "../../../bus/wording/actions.ts";
import type { ReplyOf } from "../../../bus/operations.ts";
import type { Invocation } from "../../invocation.ts";
import { say, sayOnStderr, warn } from "../../output.ts";
import { checkedPlan, checkView } from "../../views/plan-check.ts";
import { planView } from "../../views/plan.ts";
import { canvasFor, draw, screenWidth } from "../../views/screen.ts";
import { describeNews } from "../launch/news.ts";
import { ctrlC } from "../launch/supervise.ts";
import { showProgress } from "./progress.ts";
import { hasLiveServer } from "./receipt.ts";

/** How long `--detach` waits for a supervisor to take the plan. */
const SUPERVISOR_WAIT = 2 * SECOND;
/** How long a server has to start, or to see a stopped step out. */
const SERVER_WAIT = 60 * SECOND;
/** Room for the copy of iab that steps run, and for the bus to grow. */
const LEAST_FREE_BYTES = 4 * 1024 * 1024;

export interface ViewOptions {
  detach: boolean;
  json: boolean;
}

type Signals = Pick<ServeOptions, "interrupt" | "terminate">;

export interface RunOptions extends ViewOptions {
  name?: string;
  redBase: boolean;
  /** A commit on which the plan's commands have just passed. */
  passed?: string;
  onPushed?(session: Session, name: string): Promise<void>;
}

export async function checkPlanFile(
  invocation: Invocation,
  args: { file: string; name?: string; groups: boolean; json: boolean },
) {
  const session = await invocation.session({ roster: "required", create: false });
  const warnings: string[] = [];
  const note = (message: string) => (warnings.push(message), warn(message));
  const plan = await load(session, { file: args.file, groups: args.groups }, args.name, note);
  const secrets = await secretsOfPlan(plan, secretsInRoster(session.roster!));
  const preview = await previewPlan(session, hostOf(session), plan, note);
  const paid_runs = await session.bus.call("forecastPlan", preview.input);
  const summary = secrets.maskFields({ ...checkedPlan(plan, preview), paid_runs });
  if (args.json) return { ...summary, warnings };
  const next = commandLine(
    { kind: "run_plan", source: [args.file, ...plan.resumeWords.slice(1)] },
    invocation.program,
  );
  draw(checkView(summary, next, screenWidth()));
}

export async function runPlan(invocation: Invocation, source: PlanSource, options: RunOptions) {
  const session = await invocation.session({ roster: "required" });
  const signals = stopSignals(invocation);
  const lack = lackOfSpace(session);
  if (lack) throw new BusError("storage", `${lack} Free some space and repeat this.`);
  await session.requireCurrentFormat();
  const resumed = "file" in source && !kindAt(source.file) ? source.file : undefined;
  const saved = resumed === undefined ? undefined : folderOfPlan(session, resumed).source();
  const plan = await load(session, saved ?? source, saved ? resumed : options.name, warn);
  const { name } = plan;
  const tell = options.json ? sayOnStderr : say;

  const preview = await previewPlan(session, hostOf(session), plan, warn);
  if (!preview.changes) {
    tell(`OK: every task of ${name} is marked as done, so nothing ran. To run one, untick it.`);
    const { base } = preview.input;
    const report = {
      name,
      state: "done",
      branch: null,
      base,
      tip: base,
      cost_usd: null,
      needs: null,
      tasks: [],
    };
    return options.json ? report : undefined;
  }
  const skipped = preview.done.filter((id) => !preview.input.tasks.some((task) => task.id === id));
  if (skipped.length > 0) sayOnStderr(`marked as done, and so not run: ${listSome(skipped)}`);
  const pushed = await startPlan(session, plan, preview, {
    ...options,
    interrupt: signals.ending,
    note: sayOnStderr,
  });
  if (!pushed) return;
  await options.onPushed?.(session, name);
  const news = !pushed.outcome
    ? describePush(name, pushed)
    : `${pushed.outcome === "done" ? "OK" : "ERROR"}: the plan ${name} is already ${pushed.outcome}, so ` +
      "nothing ran. To run it again on a new branch, add: --name NEW_NAME";
  const detach = options.detach && !pushed.outcome;
  const isAchieved = ({ merged, total }: PlanReport) => merged === total;
  return carryOut(invocation, session, name, { ...options, ...signals, detach, news, isAchieved });
}

/** Ctrl-C pauses a plan, while SIGTERM leaves its steps going. */
export function stopSignals(invocation: Invocation) {
  const [interrupt, terminate] = [ctrlC(invocation), invocation.signal("SIGTERM", "SIGHUP")];
  const ending = AbortSignal.any([interrupt, terminate]);
  ending.addEventListener("abort", () => invocation.exitCode = interrupt.aborted ? 130 : 143);
  return { interrupt, terminate, ending };
}

/** Serves a plan until it is at rest, and reports. The command fails unless the plan is done and `isAchieved`. */
export async function carryOut(
  invocation: Invocation,
  session: Session,
  name: string,
  options: ViewOptions & Signals & { news: string; isAchieved(report: PlanReport): boolean },
) {
  const { program } = invocation;
  const site = launchSite(session, { dryRun: false, interrupt: options.interrupt }, false);
  const tell = options.json ? sayOnStderr : say;
  if (options.detach) {
    const { state } = await session.bus.call("showPlan", { name });
    await leaveServed(site, name);
    const prospect = state === "needs_you" ? "It needs you." : "It is served in the background.";
    tell(`OK: ${options.news} ${prospect} Next: ${program} plan show ${name}`);
    return options.json ? await reportOf(session, name) : undefined;
  }
  tell(options.news);
  await serveInView(site, name, options, options.json);
  if (options.terminate.aborted) return;
  const report = await reportOf(session, name);
  if (report.state !== "done" || !options.isAchieved(report)) invocation.exitCode ||= 1;
  if (options.json) return report;
  draw([[], ...planView(report, canvasFor(program))]);
}

/** For a command that has stopped a step, which may still need a server to save its tree or finish its merge. */
export function serveBriefly(session: Session, name: string, until: ServeOptions["until"]): Promise<void> {
  const signals = { interrupt: new AbortController().signal, terminate: AbortSignal.timeout(SERVER_WAIT) };
  return servePlan(launchSite(session, { dryRun: false, ...signals }, false), name, { until, ...signals });
}

export async function serveDetached(invocation: Invocation, name: string): Promise<void> {
  const session = await invocation.session({ roster: "required" });
  const signals = {
    interrupt: invocation.signal("SIGINT"),
    terminate: invocation.signal("SIGTERM", "SIGHUP"),
  };
  const site = launchSite(session, { dryRun: false, ...signals }, false);
  const serve = () =>
    servePlan(site, name, {
      until: "needsHuman",
      ...signals,
      beforeLook: () => followRoster(session, () => {}),
    });
  // Nobody reads this process's output. The page and `report` show an alert that was not sent.
  await withAlerts(session, { terminate: signals.terminate, warn() {} }, serve);
}

export function load(
  session: Session,
  source: PlanSource,
  name: string | undefined,
  warn: (message: string) => void,
): Promise<LoadedPlan> {
  const { cwd, env, program } = session.surroundings;
  const roster = session.roster!;
  for (const problem of roster.problems) warn(problem.message);
  const savedSource = (plan: string) => folderOfPlan(session, plan).source();
  return loadPlan(source, name, { roster, host: hostOf(session), cwd, env, program, warn, savedSource });
}

async function serveInView(
  site: LaunchSite,
  name: string,
  { interrupt, terminate }: Signals,
  onStderr: boolean,
): Promise<void> {
  const { session } = site;
  const progress = await showProgress(session, name, onStderr);
  const never = new AbortController().signal;
  // Once it is paused its steps stop, also those of another server, and then it is at rest.
  const paused = aborted(interrupt).then(() => persistently(() => session.bus.call("pausePlan", { name })));
  paused.catch((error) => progress.warn(messageOf(error)));
  // A step waits for space to record its end, and has no way to say so.
  const spaceWatch = setInterval(() => {
    const lack = lackOfSpace(session);
    if (!lack) return;
    clearInterval(spaceWatch);
    progress.warn(`${lack} Steps wait or fail until you free some space.`);
  }, SECOND);
  try {
    await withAlerts(session, { terminate, warn: progress.warn }, () =>
      servePlan(site, name, {
        until: "needsHuman",
        interrupt: never,
        terminate,
        beforeLook: () => followRoster(session, progress.warn),
        onOutage: (error) => progress.warn(messageOf(error)),
      }));
  } finally {
    clearInterval(spaceWatch);
    await progress.end();
  }
}

function lackOfSpace({ project: { dataDir } }: LaunchSession): string | undefined {
  if (!kindAt(dataDir)) return undefined;
  const { blocks, bavail, bsize } = statfsSync(dataDir);
  // Some network file systems report no size at all.
  return blocks > 0 && bavail * bsize < LEAST_FREE_BYTES
    ? `the disk that holds ${dataDir} is full.`
    : undefined;
}

async function followRoster(session: LaunchSession, complain: (message: string) => void): Promise<void> {
  if (!session.rosterIsEdited()) return;
  await reloadRoster(session, (news) => complain(describeNews(news, session.surroundings.program)));
  await session.bus.call("planLaunches", { host: hostOf(session), copy_budgets: true });
}

/** Returns once some process runs the plan, or it has stopped. */
async function leaveServed(site: LaunchSite, name: string): Promise<void> {
  const { session, host } = site;
  const isServedWithin = async (ms: number, isWorthWaiting = () => true) => {
    for (const deadline = monotonicMs() + ms;; await sleep(50)) {
      const { state, servers } = await session.bus.call("showPlan", { name });
      if (state !== "running" || hasLiveServer(servers)) return true;
      if (monotonicMs() >= deadline || !isWorthWaiting()) return false;
    }
  };
  const { supervisors } = await session.bus.call("overview", { activity: false });
  if (await isServedWithin(supervisors.some((other) => sameHost(other, host)) ? SUPERVISOR_WAIT : 0)) return;
  const env = {
    ...session.surroundings.env,
    ...busEnvironment(session.location),
    IAB_ROSTER: session.roster!.path,
  };
  const child = spawnKeeper(site, ["plan-server", name], env);
  child.on("error", () => {}).unref();
  if (await isServedWithin(SERVER_WAIT, () => child.exitCode === null)) return;
  const next = commandLine({ kind: "run_plan", source: [name] }, session.surroundings.program);
  throw new BusError("conflict", `the plan is pushed, but its server did not start. Next: ${next}`);
}

function describePush(name: string, { created, added, updated, removed }: ReplyOf<"pushPlan">): string {
  if (created) {
    return `${name} is pushed with ${plural(added.length, "task")}, for the branch ${branchOf(name)}.`;
  }
  const edits = Object.entries({ added, updated, removed }).filter(([, ids]) => ids.length > 0)
    .map(([what, ids]) => `; ${what} ${listSome(ids)}`);
  return `${name} is resumed${edits.join("")}.`;
}

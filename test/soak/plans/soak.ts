// The soak through plans: seeded plans on a real repository, with agents that misbehave, while everything is struck.
import { sleep } from "../../../lib/base/time.ts";
import { outputOf, Rig } from "../../bench/rig.ts";
import { Chaos } from "../chaos.ts";
import { isLockedOut, sites } from "../sites.ts";
import { workOnBranches } from "./branch-user.ts";
import { checkPlans } from "./checks.ts";
import { CAPPED, Project } from "./project.ts";
import { keepSupervising, liftHolds, runPlans } from "./user.ts";
import { startBlows } from "./victims.ts";

const PLANS_AT_ONCE = 2;
// These limits only turn a hang into a finding.
const MERGE_LIMIT_MS = 180_000;
const EXIT_LIMIT_MS = 30_000;

/** Strikes until `isEnough`, lets the plans finish, and checks them. `afterwards` gets the soak before it is removed. */
export async function runPlanSoak(
  { seed, isEnough, runtimes, file, signal, onProgress, afterwards, startsPerBlow },
) {
  const rig = new Rig(file);
  const [calm, over, chaos] = [
    new AbortController(),
    new AbortController(),
    new Chaos(rig, seed),
  ];
  const site = sites.sqlite({ rig });
  const told = { commands: 0, needs: [], surprises: [] };
  const soak = {
    rig,
    seed,
    runtimes,
    chaos,
    site,
    told,
    plans: [],
    calm: calm.signal,
    over: over.signal,
  };
  soak.peek = (sql) => {
    try {
      return site.query(sql);
    } catch (error) {
      if (!isLockedOut(error)) throw error;
      return [];
    }
  };
  const noted = (loop) => loop.catch((error) => told.surprises.push(error.stack));
  rig.defer(() => chaos.killStragglers());
  try {
    soak.project = new Project(rig);
    startBlows(
      soak,
      () => isEnough(chaos.killCount, chaos.kills) ? calm.abort() : onProgress?.(chaos.killCount),
      startsPerBlow,
    );
    await outputOf(rig.iab(runtimes[0], ["register", CAPPED.name]));
    const lanes = Array.from(
      { length: PLANS_AT_ONCE },
      (_, lane) => noted(runPlans(soak, lane, PLANS_AT_ONCE)),
    );
    const chores = [
      liftHolds(soak),
      keepSupervising(soak),
      workOnBranches(soak),
    ].map(noted);
    await watch(soak, Promise.all(lanes), signal);
    calm.abort();
    await chaos.allResumed();
    over.abort();
    await Promise.all([...lanes, ...chores]);
    const deadline = performance.now() + EXIT_LIMIT_MS;
    while (
      chaos.processes().length > 0 && performance.now() < deadline &&
      !signal?.aborted
    ) await sleep(100);
    const outcome = {
      kills: chaos.kills,
      stops: chaos.stops,
      counts: countsOf(soak),
      findings: checkPlans(soak),
    };
    await afterwards?.(soak, outcome);
    return outcome;
  } finally {
    calm.abort();
    over.abort();
    await rig.close();
  }
}

/** Counts the trees until the plans have ended, or have plainly gone wrong. */
async function watch({ project, plans, told, peek }, ended, signal) {
  let [isOver, merged, mergedAt] = [false, 0, performance.now()];
  ended.then(() => isOver = true);
  while (!isOver && !signal?.aborted && told.surprises.length < 20) {
    await sleep(250);
    for (const plan of plans.filter(({ report }) => report?.state !== "done")) {
      // The base is tested before any step, in a tree of its own.
      const trees = project.treesOf(plan).filter((tree) => !tree.startsWith("base-"));
      plan.mostTrees = Math.max(plan.mostTrees, trees.length);
    }
    const [{ done } = {}] = peek("SELECT SUM(done) AS done FROM queues");
    if (done > merged) [merged, mergedAt] = [done, performance.now()];
    if (performance.now() - mergedAt > MERGE_LIMIT_MS) {
      return void told.surprises.push("the plans stalled");
    }
  }
}

function countsOf({ project, plans, told, site }) {
  const tally = (names) =>
    Object.entries(Object.groupBy(names.sort(), String)).map(([name, all]) => `${name} ${all.length}`).join(
      ", ",
    );
  const diary = project.readDiary();
  const acts = project.actsDone();
  const steps = site.query(
    "SELECT result ->> 'outcome' AS outcome FROM steps WHERE run_id IS NOT NULL",
  );
  return [
    `${plans.length} plans, ${plans.flatMap(({ tasks }) => tasks).length} tasks, ${steps.length} steps, ` +
    `${diary.filter(({ what }) => what === "edit").length} edits, ` +
    `${diary.filter(({ what }) => what === "warm").length} warm runs of verify, ` +
    `${
      plans.flatMap(({ report }) => report?.tasks.filter(({ is_repair }) => is_repair) ?? []).length
    } repairs, ` +
    `${plans.flatMap(({ usersCommits }) => usersCommits).length} commits by the user`,
    `Authors: ${tally(acts.work)}`,
    `Reviewers: ${tally(acts.review)}`,
    `Final reviewers: ${tally(acts.final)}`,
    `The user: ${tally(acts.user)}`,
    `Steps: ${tally(steps.map(({ outcome }) => outcome))}`,
    `Needs: ${tally(told.needs)}`,
  ];
}

// The user, who starts plans, does what their reports ask for, and then updates and revises them.
import { appendFileSync, mkdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { sleep } from "../../../lib/base/time.ts";
import { randomStream } from "../chaos.ts";
import { newBase } from "./branch-user.ts";
import { CAPPED, dealPlan, RUN_USD } from "./project.ts";

/** What a command may say when a process of its own was killed or stopped. */
const EXCUSES =
  /git \S+ failed: SIG|fails on the (base|tip)[^]*(SIG|exit 137|timed out)|ended before its step|stayed locked|unattended \(timed out/;

/** One plan after another, until the blows end. Odd plans are detached. */
export async function runPlans(soak, lane, lanes) {
  for (
    let number = lane;
    (number < lanes || !soak.calm.aborted) && !soak.over.aborted;
    number += lanes
  ) {
    const plan = {
      ...dealPlan(soak.seed, number),
      mostTrees: 0,
      seenMerged: [],
      usersCommits: [],
      rewritten: new Map(),
      sightings: [],
    };
    soak.plans.push(plan);
    soak.project.writeScripts(plan);
    soak.project.writePlan(plan);
    await seeThrough(soak, plan, number % 2 === 1);
    await finishTheDay(soak, plan);
  }
}

/** Each command is repeated until it has succeeded. Meanwhile, the user's other acts only add commits. */
async function finishTheDay(soak, plan) {
  const { project, over } = soak;
  plan.isReplaying = true;
  await Promise.allSettled([plan.usersAct]);
  const tipNow = () => project.git("rev-parse", `iab/${plan.name}`);
  const commitsOfTasks = () =>
    project.git("log", "--format=%H %(trailers:key=Iab-Task,valueonly,separator=%x2C)", `main..${tipNow()}`)
      .split("\n").map((line) => line.split(" ")).filter(([, task]) => task);
  const before = commitsOfTasks();
  const onto = newBase(project, plan);
  const commands = [
    ["update", plan.name, "--onto", onto],
    ["revise", plan.name, "Once more.", "--task", randomStream(soak.seed, plan.name).pick(plan.tasks).id],
    ["revise", plan.name, "One more thing."],
  ];
  for (const words of commands) {
    const old = tipNow();
    plan.commitsToAdd = 2;
    while (!over.aborted) {
      const { code, reply: report } = await iab(soak, ["plan", ...words, "--json"]);
      plan.sightings.push({ old, onto, tip: tipNow(), isOver: code === 0 });
      plan.report = report ?? plan.report;
      if (code === 0) break;
      const needs = report ? [report, ...report.tasks].filter(({ needs }) => needs) : [];
      if (await meetNeeds(soak, plan, needs)) await iab(soak, ["plan", "run", plan.name, "--json"]);
    }
  }
  plan.isReplaying = false;
  for (const [id, task] of commitsOfTasks()) {
    const [old] = before.find(([, other]) => other === task) ?? [];
    if (old && old !== id) plan.rewritten.set(old, id);
  }
}

/** Edits the task by hand. A revision is then approved, and any other task is given back. */
async function takeOver(soak, task_id) {
  const { project } = soak;
  const { path } = await iab(soak, ["take", task_id, "--json"]);
  if (!path) return;
  const [run, file] = [`user-${soak.told.commands}`, `tasks/${/\/([^.]+)/.exec(task_id)[1]}/by-hand`];
  mkdirSync(dirname(join(path, file)), { recursive: true });
  appendFileSync(join(path, file), `${run}\n`);
  project.note("work", task_id, "take", run);
  project.note("edit", task_id, file, run);
  project.note("did", task_id, "user take");
  if (!task_id.includes("/revision-")) return await iab(soak, ["answer", task_id, "Go on from there."]);
  project.note("approve", task_id);
  await iab(soak, ["approve", task_id]);
}

async function seeThrough(soak, plan, isDetached) {
  const random = randomStream(soak.seed, plan.name);
  const run = [
    "plan",
    "run",
    soak.project.path(`plans/${plan.name}.md`),
    "--json",
  ];
  for (let mustRun = true; !soak.over.aborted;) {
    const detach = isDetached && plan.report?.state !== "done";
    const words = mustRun ? [...run, ...detach ? ["--detach"] : []] : ["plan", "show", plan.name, "--json"];
    const ctrlCAfterMs = mustRun && !detach && random.next() < 0.2 ? random.next() * 4000 : undefined;
    const { code, reply: report } = await iab(soak, words, ctrlCAfterMs);
    if (!report) continue;
    plan.report = report;
    plan.seenMerged.push(
      ...report.tasks.filter(({ status }) => status === "merged"),
    );
    // A `plan run` that ends well has cleared up, also after a server that was killed as the plan ended.
    if (report.state === "done" && mustRun && !detach && code === 0) return;
    const needs = [report, ...report.tasks].filter(({ needs }) => needs);
    mustRun = await meetNeeds(soak, plan, needs) || !isDetached ||
      report.state === "done";
    if (!mustRun) await sleep(1000, soak.over);
  }
}

/** Returns whether the plan has to be run again. */
async function meetNeeds(soak, plan, items) {
  let mustRun = false;
  for (const { task_id, needs: { kind, next } } of items) {
    soak.told.needs.push(kind);
    // The user is in a rebase, which ends by itself.
    if (kind === "checked_out") continue;
    // The plan's findings outlasted its repairs, perhaps. The user's next commit on the branch is the way out.
    if (kind === "final") await sleep(1000, soak.over);
    if (kind === "question" || kind === "taken") {
      await takeOver(soak, task_id);
      continue;
    }
    // It is the task that hangs the tests, so more time would not help.
    const command = kind === "timeout"
      ? "answer"
      : /\b(answer|approve|requeue|plan run|plan update)\b/.exec(next)?.[1];
    if (command === "approve") soak.project.note("approve", task_id);
    if (command?.startsWith("plan ")) mustRun = true;
    else if (command) {
      await iab(soak, [
        command,
        task_id,
        ...command === "answer" ? ["Go on."] : [],
      ]);
    } else {soak.told.surprises.push(
        `${task_id ?? plan.name} needs ${kind}, and says: ${next}`,
      );}
  }
  if (items.some(({ needs }) => needs.kind === "budget")) {
    plan.budget_usd += 20 * RUN_USD;
    soak.project.writePlan(plan);
  }
  return mustRun;
}

/** A vendor's limit would hold an agent for a minute, and its cap for good. */
export async function liftHolds(soak) {
  for (let turn = 1; !soak.over.aborted; turn++) {
    for (
      const { entry } of soak.peek(
        "SELECT entry FROM limits WHERE held_until IS NOT NULL",
      )
    ) {
      await iab(soak, ["resume", entry]);
    }
    if (turn % 10 === 0) {
      soak.project.note("reset-begins", CAPPED.name);
      const { code } = await iab(soak, ["budget", CAPPED.name, "--reset"]);
      if (code === 0) soak.project.note("reset-ends", CAPPED.name);
    }
    await sleep(1000, soak.over);
  }
}

/** It stays away for a while after a kill, so that `--detach` has to start servers of its own too. */
export async function keepSupervising(soak) {
  const random = randomStream(soak.seed, "supervisor");
  while (!soak.over.aborted) {
    await iab(soak, ["supervise", "--interval", 5]);
    await sleep(random.next() * 15_000, soak.calm);
  }
}

async function iab({ rig, runtimes, told, calm, over }, words, ctrlCAfterMs) {
  const { child, done } = rig.iab(
    runtimes[told.commands++ % runtimes.length],
    words,
  );
  child.stdin.end();
  const end = () => child.kill("SIGTERM");
  over.addEventListener("abort", end);
  const timer = ctrlCAfterMs &&
    setTimeout(() => calm.aborted || child.kill("SIGINT"), ctrlCAfterMs);
  const { code, signal, stdout, stderr } = await done;
  clearTimeout(timer);
  over.removeEventListener("abort", end);
  if (signal === "SIGKILL" || over.aborted || (child.killed && !stdout)) {
    return {};
  }
  const reply = stdout.startsWith("{") ? JSON.parse(stdout) : undefined;
  const isReport = !!reply?.tasks;
  if (code !== 0 && !isReport && !EXCUSES.test(stdout + stderr)) {
    told.surprises.push(
      `iab ${words.join(" ")} ended with ${signal ?? code}: ${stdout} ${stderr.slice(-500)}`,
    );
  }
  return { code, reply: isReport ? reply : undefined, path: reply?.path };
}

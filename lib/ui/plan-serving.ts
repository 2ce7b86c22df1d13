// Starts a plan's server (the process that runs its steps) from the page. The commands that it runs come from
// this machine's own files, never from the bus.
import { execFile } from "node:child_process";
import { BusError } from "../base/errors.ts";
import { SECOND, sleep } from "../base/time.ts";
import type { Session } from "../connect/session.ts";
import { folderOfPlan, isOwnPlan } from "../plans/serve/serve.ts";
import { fateOf } from "../runner/process/process-table.ts";
import { installShim } from "../runner/shim.ts";
import { spawnKeeper } from "../runner/supervisor/start-keeper.ts";
import { launchSite } from "../runner/supervisor/wake.ts";
import { busEnvironment } from "../project/bus-location.ts";
import { type Environment, kindAt } from "../project/folders.ts";
import { commandLine } from "../bus/wording/actions.ts";
import type { ReplyOf } from "../bus/operations.ts";

/** How long a plan's server may take to exit after it has decided to. */
const EXIT_TIME = SECOND;

/** Resumes a plan by running `plan run --detach`, which reads the plan's file again. */
export async function resumePlan(session: Session, name: string): Promise<void> {
  const plan = await session.bus.call("showPlan", { name });
  const source = isOwnPlan(session, plan) && folderOfPlan(session, name).source();
  if (!source) {
    throw new BusError(
      "conflict",
      `${name} was started on ${plan.host}, in another project. Resume it there.`,
    );
  }
  if ("file" in source && !kindAt(source.file)) {
    const next = commandLine(
      { kind: "run_plan", source: ["FILE", "--name", name] },
      session.surroundings.program,
    );
    throw new BusError(
      "conflict",
      `${source.file} has moved or is gone. With its new path as FILE, run: ${next}`,
    );
  }
  const [program, ...start] = installShim(session.project.dataDir).argv;
  const words = ["plan", "run", "--detach", `--name=${name}`, "--", "file" in source ? source.file : name];
  const options = { cwd: session.surroundings.cwd, env: environmentOf(session), windowsHide: true };
  await new Promise<void>((resolve, reject) =>
    execFile(program!, [...start, ...words], options, (error, stdout, stderr) => {
      if (!error) return resolve();
      reject(new BusError("conflict", (stdout || stderr || error.message).replace(/^ERROR: /, "").trim()));
    })
  );
  const { state, tasks, need } = await session.bus.call("showPlan", { name });
  const needs = [need, ...tasks.map((task) => task.need)];
  if (state === "needs_you" && needs.some((each) => each?.cause === "budget")) {
    const file = "file" in source ? source.file : session.roster!.path;
    throw new BusError(
      "conflict",
      `${name} is still at its budget. Raise budget_usd in ${file}, then resume.`,
    );
  }
}

/** Starts a server for a running plan that has none. A server exits when every task left waits for a person. */
export async function serveIfIdle(session: Session, name: string): Promise<void> {
  const isNeeded = (plan: ReplyOf<"showPlan">) => plan.state === "running" && isOwnPlan(session, plan);
  const before = await session.bus.call("showPlan", { name });
  if (!isNeeded(before)) return;
  if (isServed(before)) {
    await sleep(EXIT_TIME);
    const after = await session.bus.call("showPlan", { name });
    if (!isNeeded(after) || isServed(after)) return;
  }
  const site = launchSite(session, { dryRun: false, interrupt: new AbortController().signal }, false);
  spawnKeeper(site, ["plan-server", name], environmentOf(session)).on("error", () => {}).unref();
}

function isServed({ servers }: ReplyOf<"showPlan">): boolean {
  return servers.some(({ pid, birth }) => fateOf(pid, birth) === "alive");
}

function environmentOf({ surroundings, location, roster }: Session): Environment {
  return { ...surroundings.env, ...busEnvironment(location), IAB_ROSTER: roster!.path };
}

import type { Problem } from "../../base/errors.ts";
import { harnessOf, sameHost } from "../../base/names.ts";
import type { LineToCheck, OutputLines } from "../../clients/client.ts";
import { flagValue, hasFlag } from "../../clients/common.ts";
import { clientOf, MODEL_RUNNERS, programNameOf } from "../../clients/list.ts";
import type { Session } from "../../connect/session.ts";
import { realPath } from "../../project/folders.ts";
import type { Launch } from "../../project/roster-schema.ts";
import { entryFor } from "../../project/roster.ts";
import { type Job, type LaunchSite, prepareJob } from "../../runner/keeper/job.ts";
import { requireProgram } from "../../runner/process/process-tree.ts";
import { type Shim, shimIn } from "../../runner/shim.ts";
import { hostOf } from "../../runner/supervisor/wake.ts";
import { type Finding, fromError, fromProblem, ok } from "./finding.ts";
import { outsidePlans } from "./plan-checks.ts";

interface Launchable {
  agent: string;
  cwd: string | null;
}

/** Prepares each launch as the supervisor would, and starts nothing. */
export async function checkLaunches(session: Session, busAnswers: boolean): Promise<Finding[]> {
  const host = hostOf(session);
  const site: LaunchSite = { session, shim: shimIn(session.project.dataDir), host, manual: false };
  const findings: Finding[] = [];
  const agentsByFolder = new Map<string, string[]>();
  const launchables = await launchableAgents(site, busAnswers);
  let launchesHere = false;
  for (const launchable of launchables) {
    const { agent } = launchable;
    const launch = entryFor(session.roster, agent)!.launch!;
    if (launch.host !== undefined && !sameHost(launch.host, host)) {
      findings.push(ok("launch", `${agent} is launched by ${launch.host}, so check it there`));
      continue;
    }
    launchesHere = true;
    try {
      const job = prepareJob(site, launchable);
      const doubts = [...doubtsAbout(launch, job, site.shim), ...inheritedKey(launch, job)];
      findings.push(
        ...doubts.map(({ cause, fix }) =>
          fromProblem("warning", "launch", { cause: `${agent}: ${cause}`, fix })
        ),
      );
      const { argv: [name], cwd } = job.command;
      const program = name === site.shim.path ? name : requireProgram(job.command);
      if (doubts.length === 0) findings.push(ok("launch", `${agent} starts ${program} in ${cwd}`));
      const folder = realPath(cwd);
      if (launch.mode === "agent") agentsByFolder.set(folder, [...agentsByFolder.get(folder) ?? [], agent]);
    } catch (error) {
      findings.push(fromError("launch", error, agent));
    }
  }
  for (const [folder, agents] of agentsByFolder) {
    if (agents.length < 2) continue;
    findings.push(outsidePlans(
      session,
      "launch",
      `${agents.join(", ")} share ${folder}, so runs side by side can overwrite each other's edits`,
      `Give each a work tree (git worktree add ../${harnessOf(agents[1]!)}) and name it in its launch.cwd.`,
    ));
  }
  return launchesHere && busAnswers ? [...findings, await checkSupervisor(site)] : findings;
}

/** Registered agents, with the folders that they gave, and roster entries that have no instance yet. */
async function launchableAgents({ session, host }: LaunchSite, busAnswers: boolean): Promise<Launchable[]> {
  const decisions = busAnswers ? (await session.bus.call("rehearseLaunches", { host })).decisions : [];
  const known = decisions.filter(({ cause }) => cause !== "other_roster");
  const unknown = session.roster!.entries
    .filter(({ name }) => !known.some(({ agent }) => agent === name || harnessOf(agent) === name))
    .map(({ name }) => ({ agent: name, cwd: null }));
  return [...known, ...unknown].filter(({ agent }) => entryFor(session.roster, agent)?.launch);
}

async function checkSupervisor({ session, host }: LaunchSite): Promise<Finding> {
  const { supervisors } = await session.bus.call("overview", { activity: false });
  const { program } = session.surroundings;
  return supervisors.some((other) => sameHost(other, host))
    ? ok("supervisor", `one runs on ${host}`)
    : outsidePlans(
      session,
      "supervisor",
      `none runs on ${host}, so asleep agents are not launched`,
      `Run: ${program} supervise, or keep one running with: ${program} service install`,
    );
}

/** Known mistakes in this launch command. Most make the client fail yet exit 0. */
function doubtsAbout(launch: Launch, job: Job, shim: Shim): Problem[] {
  // A worker's command needs no tools, and gets no prompt.
  if (launch.mode === "worker") return [];
  const client = clientOf(job.command.argv);
  const known = client ?? MODEL_RUNNERS.find(({ program }) => program === programNameOf(job.command.argv));
  const doubts = (known?.checkLine?.(lineToCheck(job, shim)) ?? []).filter((doubt) => !!doubt);
  const copy = client && `Copy the launch block from: ${job.caller.program} init --print ${client.id}`;
  const problems = doubts.map(({ cause, fix = copy }) => ({ cause, fix }));
  // Copying `init`'s command, the fix for those, adds the streaming flags too.
  return problems.length > 0 ? problems : silentLine(job.command.argv, client?.output);
}

/** Warns of an inherited API key that would be billed instead of a subscription. One in the launch block is intended. */
function inheritedKey(launch: Launch, { command }: Job): Problem[] {
  const key = clientOf(command.argv)?.billedKey?.(command.env);
  if (!key || launch.env?.[key]) return [];
  return [{
    cause:
      `it inherits ${key}, so its runs are billed to that key and not to the subscription that it is signed in to`,
    fix: `To use the subscription, put this in its launch block: "env": {"${key}": null}`,
  }];
}

function silentLine(argv: string[], output: OutputLines | undefined): Problem[] {
  if (!output || output.streams.test(argv.join(" "))) return [];
  return [{
    cause: "its line works, but does not stream, so iab cannot show what it is doing or notice a stall",
    fix: `In its command, set the output format with: ${
      output.flags.map((word) => JSON.stringify(word)).join(", ")
    }`,
  }];
}

function lineToCheck({ command, location, caller }: Job, shim: Shim): LineToCheck {
  const { argv: [, ...args], cwd, env } = command;
  return {
    args,
    cwd,
    env,
    shim,
    has: (...flags) => hasFlag(args, ...flags),
    flagValue: (flag) => flagValue(args, flag),
    busIsFile: location.kind === "sqlite",
    onWindows: process.platform === "win32",
    iab: caller.program,
  };
}

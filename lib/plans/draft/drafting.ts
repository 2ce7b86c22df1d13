// Asks planners until one has written a plan that can be read, or has a question.
import { join } from "node:path";
import { BusError, ProblemError } from "../../base/errors.ts";
import { aborted, sleep } from "../../base/time.ts";
import { EXACT_TIMES } from "../../bus/wording/phrases.ts";
import { writePrivateFile } from "../../project/folders.ts";
import type { LaunchSite } from "../../runner/keeper/job.ts";
import { KEEPER_CHECK, recoverRuns } from "../../runner/supervisor/recovery.ts";
import { Keeper } from "../../runner/supervisor/start-keeper.ts";
import { recordRosterEdit } from "../../runner/supervisor/wake.ts";
import type { LoadedPlan } from "../file/load.ts";
import { readIfThere, revisionOf } from "../folder.ts";
import { hashOfText } from "../names.ts";
import { readRequest } from "../prompts/final-message.ts";
import type { Brief } from "../prompts/planner.ts";
import { folderOfPlan } from "../serve/serve.ts";
import { prepareStepJob } from "../serve/step-job.ts";
import { describeHolds } from "../wording.ts";
import type { DraftJob } from "./draft-run.ts";
import { planFrom } from "./plan-text.ts";

const MOST_DRAFTS = 3;

export interface Draft {
  id: string;
  /** A plan that stands in for the one to come, with the roster's settings. */
  plan: LoadedPlan;
  base: string;
  goal: string;
  /** The first lines of the file. */
  heading: string;
  answer?: string;
  interrupt: AbortSignal;
  note(message: string): void;
}

/** Returns nothing if it was interrupted. It begins with the planner's last message on this goal, if one is kept. */
export async function draftPlan(site: LaunchSite, draft: Draft) {
  const { session, host } = site;
  const { plan: { config, settings, tasks, agents: team, repository }, base, goal, interrupt, note } = draft;
  const folder = folderOfPlan(session, draft.id);
  const record = join(folder.path, `${hashOfText(goal).slice(0, 32)}.json`);
  folder.saveConfig(config);
  let [agents, drafts, waits] = [tasks[0]!.agents, 0, 0];
  while (!interrupt.aborted) {
    await recoverRuns(session, host);
    const { planner, names, cost } = await session.bus.call("nextPlanner", {
      draft: draft.id,
      host,
      agents,
    });
    if (typeof planner !== "string" && planner.cause === "busy") {
      if (waits++ === 0) note("waiting for an open run to end");
      await sleep(KEEPER_CHECK, interrupt);
      continue;
    }
    await folder.removeTrees();
    const { answers = [], message } = readIfThere<Pick<Brief, "answers"> & { message: string }>(record) ?? {};
    const brief: Brief = { goal, answers };
    const question = message && readRequest(message)?.text;
    if (draft.answer && draft.answer !== answers.at(-1)?.answer) {
      answers.push({ question, answer: draft.answer });
    } else if (question) return { question, cost };
    else if (message !== undefined) {
      try {
        return { ...planFrom(message, draft.heading, session.surroundings.program, team), record, cost };
      } catch (error) {
        if (!(error instanceof ProblemError)) throw error;
        brief.refused = { message, error: error.message };
        note(`the draft cannot be read (${error.problem.cause})`);
      }
    }
    const giveUp = (cause: string) => {
      const kept = join(folder.path, "draft.md");
      if (brief.refused) writePrivateFile(kept, `${draft.heading}\n\n${message}\n`);
      const rest = brief.refused ? ` The last draft is in ${kept}.` : "";
      return new BusError("conflict", `no plan was written: ${cause}.${rest} To go on, repeat this command.`);
    };
    if (drafts === MOST_DRAFTS) throw giveUp(`none of ${drafts} drafts could be read`);
    if (agents.length === 0) throw giveUp("every agent has failed");
    if (typeof planner !== "string") {
      throw giveUp(describeHolds("holds" in planner ? planner.holds : [], EXACT_TIMES));
    }
    const leftUsd = settings.budget_usd && settings.budget_usd - (cost.cost_usd ?? 0);
    if (leftUsd !== undefined && leftUsd <= 0) throw giveUp("drafting has used up budget_usd");

    const stepPlan = { folder, config, revision: revisionOf(config), git: repository.program };
    const job = prepareStepJob(site, stepPlan, {
      task_id: null,
      kind: "review",
      agent: planner,
      tree: "agent-1",
    });
    const run = await runPlanner(site, { ...job, draft: draft.id, base, brief, record, leftUsd }, draft);
    if (run?.outcome === "stopped" && !interrupt.aborted) throw giveUp("its run was stopped");
    if (run?.outcome === "ok") drafts++;
    else if (run) {
      note(`${planner} did not finish: ${run.detail}`);
      agents = names.filter((name) => name !== planner);
    }
  }
}

/** The run once it has ended, or nothing if the bus did not let it begin. */
async function runPlanner(site: LaunchSite, job: DraftJob, { interrupt, note }: Draft) {
  const { session: { bus }, host } = site;
  const keeper = new Keeper(site);
  const begun = keeper.begin(job);
  keeper.dismiss();
  if (!(await begun).isOpen) return undefined;
  note(`${job.agent} is drafting the plan (run ${job.id})`);
  const isInterrupted = await Promise.race([
    aborted(interrupt).then(() => true),
    keeper.exited.then(() => false),
  ]);
  if (isInterrupted) await bus.call("stopRun", { id: job.id, reason: "Ctrl-C stopped it" });
  await keeper.exited;
  await recoverRuns(site.session, host);
  await recordRosterEdit(
    site,
    { dryRun: false, interrupt },
    (news) => "message" in news && note(news.message),
  );
  return bus.call("readRun", { id: job.id });
}

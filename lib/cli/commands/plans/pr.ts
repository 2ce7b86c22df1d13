// `plan pr`, and `plan revise --from-pr`.
import { BusError, messageOf } from "../../../base/errors.ts";
import { listSome, plural } from "../../../base/words.ts";
import { newFeedback } from "../../../plans/pull-request/feedback.ts";
import { commitsOnBranch } from "../../../plans/on-branch.ts";
import { checkBase, pushBranch } from "../../../plans/pull-request/push.ts";
import { forgeOf, type LocalPlan, localPlan, remembered } from "../../../plans/pull-request/site.ts";
import { addedByPeople, defuser } from "../../../plans/pull-request/text.ts";
import type { Invocation } from "../../invocation.ts";
import { sayOnStderr, sayRaw } from "../../output.ts";
import { descriptionOf, isGreen, type Subject, titleOf } from "../../views/pull-request.ts";
import { ownPlan, revisePlan } from "./revise.ts";
import type { ViewOptions } from "./run.ts";

/** GitHub takes 65,536 characters, and GitLab more. */
const MAX_DESCRIPTION_BYTES = 65_000;

type Args = { name: string; base?: string; draft: boolean; print: boolean; json: boolean };
type ReviseArgs = ViewOptions & { name: string; text?: string; file?: string; task?: string };

export async function publishPlan(invocation: Invocation, args: Args) {
  invocation.errorsToStderr = args.print;
  const session = await invocation.session({ create: false });
  const plan = await localPlan(session, args.name);
  const { report } = plan;
  if (args.print) {
    const { text } = descriptionOf(await subjectOf(plan, report.base), MAX_DESCRIPTION_BYTES);
    return args.json ? { description: text } : sayRaw(`${text}\n`);
  }
  if (invocation.surroundings.env.IAB_RUN) {
    throw new BusError("forbidden", "an agent's run may not push. Say in your final message what is needed.");
  }
  if (!await plan.repository.branch(report.branch)) {
    throw new BusError("not_found", `the branch ${report.branch} no longer exists.`);
  }
  const forge = await forgeOf(plan, args.base);
  const open = forge.request?.state === "open" ? forge.request : undefined;
  const base = open && !args.base ? open.base : forge.base;
  if (!base) throw new BusError("usage", `${report.name} did not start from a branch. Name one with --base.`);
  const baseTip = await checkBase(plan, forge, base);

  const subject = await subjectOf(plan, baseTip);
  const described = remembered(plan.folder, "described");
  const [before, after] = addedByPeople(open?.body ?? "", described.known);
  const { text, isShortened } = descriptionOf(
    subject,
    MAX_DESCRIPTION_BYTES - Buffer.byteLength(before + after),
  );
  const isDraft = args.draft || !isGreen(report) || !!open?.isDraft;
  const fields = { body: [before, text, after].filter(Boolean).join("\n\n"), base, isDraft };

  await pushBranch(plan, forge, baseTip);
  described.add(text.split("\n"));
  const sending = open
    ? forge.requests.update(open, fields).then(() => open)
    : forge.requests.open({ ...fields, title: titleOf(subject) });
  const { url, number } = await sending.catch((error) => {
    throw new BusError("conflict", `${report.branch} is pushed, but ${messageOf(error)}`);
  });
  if (args.json) return { url, number, base, created: !open, draft: isDraft, shortened: isShortened };
  return [
    `OK: ${open ? "updated" : "opened"} ${url} for ${base}.`,
    isDraft &&
    (isGreen(report) ? "It is a draft." : "It is a draft, since the plan is not finished and approved."),
    isShortened && "Its description is shortened to fit.",
    !open && forge.request && `The earlier ${forge.request.url} is ${forge.request.state}.`,
  ].filter(Boolean).join(" ");
}

export async function reviseFromRequest(invocation: Invocation, args: ReviseArgs) {
  const { name } = args;
  if (args.text ?? args.file ?? args.task) {
    throw new BusError(
      "usage",
      "--from-pr takes no TEXT, --file or --task. Give those to a revise of their own.",
    );
  }
  const session = await invocation.session({ roster: "required" });
  await ownPlan(session, name);
  const plan = await localPlan(session, name);
  const { url, text, outsiders, postponed, markTaken } = await newFeedback(plan);
  if (outsiders.length > 0) {
    const who = listSome([...new Set(outsiders)]);
    sayOnStderr(
      `Left out: ${plural(outsiders.length, "comment")} by people not known to have write access (${who}).`,
    );
  }
  if (postponed > 0) sayOnStderr(`Too much for one task: run this again afterwards for ${postponed} more.`);
  if (!text) {
    const next = plan.report.state === "done"
      ? ""
      : ` To finish the plan: ${invocation.program} plan run ${name}`;
    return args.json ? plan.report : `OK: ${url} has nothing new, so nothing was run.${next}`;
  }
  // The task exists before its feedback counts as taken. Asking for it a second time adds none.
  await session.bus.call("revisePlan", { name, text });
  markTaken();
  return revisePlan(invocation, { ...args, text });
}

async function subjectOf(plan: LocalPlan, since: string): Promise<Subject> {
  const { report, repository, config, folder } = plan;
  const source = folder.source();
  return {
    report,
    goal: (source && "text" in source ? source.text : config.shared).trim(),
    commits: (await commitsOnBranch(repository, since, report.tip)).reverse(),
    defuse: defuser(plan),
  };
}

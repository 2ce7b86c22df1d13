// What `wake` and `supervise` print.
import { shellWord } from "../../../base/shell.ts";
import type { RunReport } from "../../../bus/runs/rows.ts";
import type { LaunchNews } from "../../../runner/session.ts";
import { errorLine } from "../../../status/wording/lines.ts";

/** Whether the news makes `wake` or `supervise --once` exit with 1. */
export function isFailure(news: LaunchNews): boolean {
  return news.kind === "error" || (news.kind === "ended" && hasFailed(news.run));
}

export function describeNews(news: LaunchNews, program: string): string {
  switch (news.kind) {
    case "declined": {
      const { verdict, agent, reason, remedy } = news.decision;
      return `${verdict}: ${agent}: ${reason}.${remedy ? ` Next: ${program} ${remedy}` : ""}`;
    }
    case "dry_run": {
      const { agent, command: { argv, cwd } } = news.job;
      const line = argv.map(shellWord).join(" ");
      return `DRY_RUN: ${agent} would be launched for ${news.decision.reason}, in ${cwd}: ${line}`;
    }
    case "started":
      return `launched ${news.job.agent} for ${news.decision.reason} (run ${news.job.id})`;
    case "ended":
      return describeRun(news.run);
    case "error":
      return errorLine(news.error);
    case "warning":
      return `warning: ${news.message}`;
  }
}

function hasFailed({ outcome }: RunReport): boolean {
  return outcome !== "ok" && outcome !== "stopped";
}

function describeRun(run: RunReport): string {
  const { id, agent, detail, seconds, cost_usd, cost_is_estimate, tokens, log } = run;
  const cost = cost_usd
    ? `, ${cost_is_estimate ? "~" : ""}$${cost_usd}`
    : tokens
    ? `, ${tokens} tokens, dollars unknown`
    : "";
  const prefix = hasFailed(run) ? "ERROR" : "OK";
  const took = `${seconds?.toFixed(1)} s`;
  return `${prefix}: ${agent}'s run ${id} ended after ${took}${cost}: ${detail}. Log: ${log}`;
}

import { BusError } from "../../../base/errors.ts";
import { uniqueId } from "../../../base/names.ts";
import { toMs } from "../../../base/time.ts";
import { MAX_TEXT_BYTES } from "../../../bus/schemas.ts";
import { enrol } from "../../../connect/enrol.ts";
import { runGit } from "../../../git/git.ts";
import { requireProgram } from "../../../runner/process/process-tree.ts";
import { hunksOf } from "../../../compat/inter-agent-bus/review/hunks.ts";
import { checkedVerdict, reviewRequest } from "../../../compat/inter-agent-bus/review/verdict.ts";
import { serve } from "../../../runner/worker/worker.ts";
import { findProgram } from "../../../project/programs.ts";
import { entryFor } from "../../../project/roster.ts";
import type { Invocation } from "../../invocation.ts";
import { warn } from "../../output.ts";
import type { Reply } from "../../parse/command.ts";

interface ReviewArgs {
  agent: string | undefined;
  staged: boolean;
  diff: string | undefined;
  "task-id": string | undefined;
  lease: number | undefined;
  "task-timeout": number | undefined;
}

const CHARS_PER_TOKEN = 3;
/** Leaves room for the request around it. */
const MOST_DIFF_BYTES = MAX_TEXT_BYTES - 4096;

/** Prints the result that it has published: the verdict, or `ERROR:` with the command's output. */
export async function runReview(invocation: Invocation, args: ReviewArgs): Promise<Reply> {
  const { lease = 900, "task-timeout": timeout } = args;
  const session = await invocation.session({ roster: "sound" });
  const { bus, roster, surroundings: { cwd, env } } = session;
  const agent = args.agent ?? session.identity.name;
  if (agent === undefined) throw new BusError("usage", "--agent is missing.");
  if (args.staged === (args.diff !== undefined)) {
    throw new BusError("usage", "give either --staged or --diff.");
  }
  if (invocation.rest.length === 0) throw new BusError("usage", "COMMAND is missing; put it after --.");
  if (timeout === 0) throw new BusError("usage", "--task-timeout must be above 0.");
  const nonce = uniqueId();
  const command = { argv: invocation.rest, cwd, env: { ...env, IAB_NONCE: nonce } };
  requireProgram(command);
  const diff = args.staged
    ? await stagedDiff(invocation)
    : invocation.text(args.diff === "-" ? { text: "-" } : { file: args.diff }, MOST_DIFF_BYTES);
  if (diff.trim() === "") {
    throw new BusError("invalid", "the diff is empty, so there is nothing to review. Stage a change.");
  }

  const warning = await enrol(session, agent, session.model);
  if (warning) warn(warning);
  const { agent: name } = await bus.call("signals", { agent });
  const window = Number(entryFor(roster, name)?.context_window);
  const tokens = Math.ceil([...diff].length / CHARS_PER_TOKEN);
  if (window > 0 && tokens > window) {
    throw new BusError(
      "invalid",
      `the diff is about ${tokens} tokens, and ${name}'s context_window is ${window}. ` +
        "Split it, or choose another agent.",
    );
  }
  const task_id = args["task-id"] ?? `review-${nonce}`;
  const claim = await bus.call("pushAndClaim", {
    agent,
    task_id,
    payload: reviewRequest(diff, nonce),
    lease_seconds: lease,
  });
  const status = await serve(bus, claim, {}, {
    agent: name,
    command,
    leaseSeconds: lease,
    taskTimeoutMs: timeout && toMs(timeout),
    warn,
    stop: invocation.signal("SIGINT", "SIGTERM", "SIGHUP"),
    check: (output) => checkedVerdict(output, nonce, hunksOf(diff)),
    onPublished: () => {},
  });
  if (status !== "done") invocation.exitCode = 1;
  if (status === "done" || status === "failed") return (await bus.call("result", { task_id })).content;
  // Whoever took it from the queue later would not have its verdict checked.
  if ((await bus.call("progress", { task_id })).state === "queued") await bus.call("cancel", { task_id });
  return `ERROR: the review ${task_id} ended without a verdict. Run it again.`;
}

async function stagedDiff({ surroundings: { cwd, env } }: Invocation): Promise<string> {
  const git = findProgram("git", env, cwd);
  if (!git) {
    throw new BusError("invalid", "git was not found on PATH. Install it, or give the diff with --diff.");
  }
  const plain = ["--no-color", "--no-ext-diff", "--no-textconv", "--src-prefix=a/", "--dst-prefix=b/"];
  // Outside a repository git would only complain of an unknown option.
  const { output: gitDir } = await runGit(git, ["rev-parse", "--git-dir"], { cwd, env, answers: [128] });
  if (gitDir.length === 0) {
    throw new BusError("invalid", `git finds no repository at ${cwd}. Run this in one, or use --diff.`);
  }
  const { output } = await runGit(git, ["diff", "--staged", ...plain], { cwd, env });
  return String(output).replaceAll("\0", "\ufffd");
}

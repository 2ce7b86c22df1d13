// The commit that a task puts on the branch: its message, its author and its signature.
import { BusError } from "../../base/errors.ts";
import { SECOND, toMs } from "../../base/time.ts";
import { GitKilled, SETTINGS } from "../../git/git.ts";
import type { Repository } from "../../git/repository.ts";
import type { Environment } from "../../project/folders.ts";
import { execute } from "../../runner/process/execute.ts";
import { readCommitMessage } from "../prompts/final-message.ts";
import { COMMIT_MSG, refusal, runCommitMsg } from "./hooks.ts";
import { type Step, StepEnded, verifyCommands, type Work } from "./step.ts";

/** A key that takes longer is waiting for a person. */
const SIGNING_TIMEOUT = 30 * SECOND;
/** Without these, a signing program cannot ask for a passphrase. */
const NO_PROMPT = { SSH_ASKPASS_REQUIRE: "never", GPG_TTY: "", DISPLAY: "", WAYLAND_DISPLAY: "" };
/** One of iab's trailers, or a line after which git's tools look for no trailers. */
const RESERVED = /^\s*(iab-[\w-]+\s*:|---(\s|$)|. -+ >8 -+$)/i;
/** That, or a trailer that speaks for a person. */
const NOT_AN_AGENTS = RegExp(`${RESERVED.source}|^\\s*([\\w-]+-by|change-id|cc)\\s*:`, "i");
/** A word with which a forge closes an issue when the commit is merged, its colon, and the rest of its line. */
const CLOSING =
  /\b(?:clos|fix|resolv|implement)(?:e?[sd]?|ing)(:?)(?=(\s+(?:issues?\s+)?\S*(?:#|gh-|\/(?:issues|pull)\/)\d.*))/gi;
/** As much of a trailer's value as fits on a line of 72 characters. */
const TRAILER_LINE = /\S.{0,59}(?=\s|$)|\S{60}/gu;

type Credits = Pick<Step["context"], "key" | "task_id" | "taskState" | "original">;
type Signer = Pick<Step, "config" | "repository" | "secrets" | "stopping">;

/** The work's files as one commit on `tip`. */
export async function commitForBranch(step: Step, work: Work, tip: string): Promise<string> {
  const { repository, context: { original } } = step;
  const { message, refused } = await checkedMessage(step, work);
  if (refused) throw new StepEnded({ ...refused, work });
  const author = original && (await readCommit(repository, original.commit)).author;
  const { commit, problem } = await commitAsUser(step, work.commit, tip, message, author);
  if (commit) return commit;
  throw new StepEnded(
    step.stopping.aborted ? { outcome: "interrupted" } : { outcome: "broken", text: problem },
  );
}

/** The task's message as the commit-msg hook leaves it, or the result that sends it back to its author. */
export async function checkedMessage(step: Step, work: Work) {
  const { repository, secrets, context: { original } } = step;
  const old = original && (await readCommit(repository, original.commit)).message;
  if (original?.task_id === null) return { message: old! };
  const { message, failure } = await runCommitMsg(step, work, secrets.mask(messageOf(step, old)));
  const subject = message.split("\n")[0];
  return { message: secrets.mask(message), refused: failure && refusal(failure, `the message "${subject}"`) };
}

export async function readCommit(repository: Repository, commit: string) {
  const format = "--format=%an%x00%ae%x00%ad%x00%B%x00";
  const query = ["rev-list", "-1", "--no-commit-header", "--encoding=UTF-8", "--date=raw", format, commit];
  const [name, email, date, message] = (await repository.ask(query)).split("\0");
  return {
    message: message!,
    author: { GIT_AUTHOR_NAME: name, GIT_AUTHOR_EMAIL: email, GIT_AUTHOR_DATE: `@${date}` },
  };
}

/** `old` is the message of the commit that the task replays. The trailers that a hook gave it are kept. */
function messageOf(step: Step, old = ""): string {
  const { config, context: { title, task_id, history, original } } = step;
  const [, oldText = old, oldFooter = ""] = /^(.*)\n\n((?:[^\n]+\n)*?Iab-Task: .*)$/s.exec(old) ?? [];
  const isOpen = !original || original.isRevised || history.some(({ command }) => command === COMMIT_MSG);
  // A person's entries have no run.
  const given = history.filter(({ outcome, run }) => !run || (isOpen && outcome === "finished"))
    .map(({ text = "", run }) => {
      const message = readCommitMessage(text) ?? "";
      return run ? closingNoOtherIssue(forTheLog(message), config.shared) : forTheLog(message, RESERVED);
    }).findLast(Boolean);
  const text = given || oldText.trim() || forTheLog(title) || task_id;
  return `${text}\n\n${trailersOf(step)}${oldFooter.replace(/^Iab-.*\n?([ \t].*\n?)*/gm, "")}`;
}

/** An agent may close only the issue that the plan's text says it was drafted from. */
function closingNoOtherIssue(message: string, planText: string): string {
  const own = /drafted from the issue \S+\/(\d+)/.exec(planText)?.[1];
  return message.replace(
    CLOSING,
    (word, colon, rest) => rest.replace(/[\s.]/g, "") === `#${own}` ? word : colon ? `${word} see` : "Refs",
  );
}

/** A text as a subject and a body, without the lines that are `dropped`. */
export function forTheLog(text: string, dropped = NOT_AN_AGENTS): string {
  const [subject = "", ...body] = text.split(/\r\n?|[\n\u2028\u2029]/)
    .map((line) => line.replace(/(?!\t)\p{Cc}/gu, "").trimEnd())
    .filter((line) => !dropped.test(line)).join("\n").trim().split("\n");
  return [subject, "", ...body].join("\n").replace(/\n{3,}/g, "\n\n").trim();
}

export function trailersOf({ config, context }: Pick<Step, "config"> & { context: Credits }): string {
  const { authors, approved_by, evidence } = context.taskState;
  const { old_tests, new_tests } = evidence ?? {};
  const folded = (command: string) => command.replace(/\s*\n\s*/g, " && ").match(TRAILER_LINE)!.join("\n  ");
  return [
    `Task: ${context.original?.task_id ?? context.task_id}`,
    ...authors.map((author) => `Author: ${author}`),
    approved_by && `Reviewer: ${approved_by}`,
    (old_tests || new_tests) &&
    `Evidence: old_tests=${old_tests ?? "unknown"} new_tests=${new_tests ?? "unknown"}`,
    ...verifyCommands({ config, context }).map((command) => `Verify: ${folded(command)}`),
  ].filter(Boolean).map((trailer) => `Iab-${trailer}\n`).join("");
}

/** Finds a key that cannot be used unattended, before any agent is paid. */
export async function trySigning(signer: Signer, commit: string): Promise<void> {
  const { problem } = await commitAsUser(signer, commit, commit, "trial\n");
  if (problem && !signer.stopping.aborted) throw new BusError("conflict", problem);
}

/** Signs if the user's git would. `problem` says why that failed, and what to do. */
async function commitAsUser(
  { config, repository, secrets, stopping }: Signer,
  files: string,
  parent: string,
  message: string,
  author?: Environment,
): Promise<{ commit?: string; problem?: string }> {
  const args = ["commit-tree", "-p", parent, `${files}^{tree}`];
  const env = { ...await repository.identity(), ...author };
  const signs = config.sign &&
    await repository.ask(["config", "--type=bool", "commit.gpgsign"], { answers: [1] }) === "true";
  if (!signs) return { commit: await repository.ask(args, { input: message, env }) };

  // A key's agent that this starts is the user's, so it is not marked as part of the run.
  const { IAB_RUN: _, ...inherited } = repository.env;
  const output = { stdout: "", stderr: "" };
  const { outcome, detail } = await execute({ stopping, record() {} }, `IAB_SIGNING=${process.pid}`, {
    command: {
      argv: [repository.program, ...SETTINGS, `--git-dir=${repository.gitDir}`, ...args, "--gpg-sign"],
      cwd: config.top,
      env: { ...inherited, ...env, ...NO_PROMPT },
    },
    input: message,
    timeoutMs: Math.min(SIGNING_TIMEOUT, toMs(config.verifyTimeoutSeconds)),
    secrets,
    onOutput: (chunk, stream) => output[stream] += chunk,
  });
  if (outcome === "ok") return { commit: output.stdout.trim() };
  if (detail.includes("SIGKILL")) throw new GitKilled("conflict", "git commit-tree failed: SIGKILL.");
  const cause = output.stderr.replace(/^\[GNUPG:\].*/gm, "").replace(/\s+/g, " ").trim().slice(-400) ||
    detail;
  return {
    problem:
      `commit.gpgsign is set, but git cannot sign unattended (${cause}). Unlock the key in ssh-agent or ` +
      `gpg-agent, or write "sign: off" in the plan's front matter. Then run the plan again.`,
  };
}

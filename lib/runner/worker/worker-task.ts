// One claimed task, piped through a command that has no tools.
import { spawn } from "node:child_process";
import { hasCode, messageOf } from "../../base/errors.ts";
import { uniqueId } from "../../base/names.ts";
import { monotonicMs, SECOND, sleep } from "../../base/time.ts";
import { isRefusal, type LimitReport } from "../../bus/runs/limits.ts";
import { MAX_TEXT_BYTES } from "../../bus/schemas.ts";
import type { Usage } from "../../clients/output/entries.ts";
import { type Bus, persistently } from "../../bus/client.ts";
import { type Secret, secretsInVariables } from "../../project/secret-values.ts";
import { Secrets } from "../../project/secrets.ts";
import { decodeText } from "../../project/text.ts";
import type { ReplyOf } from "../../bus/operations.ts";
import { ClientWatch } from "../keeper/client-watch.ts";
import type { AgentLaunch } from "../keeper/job.ts";
import { executeClient } from "../keeper/run-agent.ts";
import type { Ending, Owner } from "../process/execute.ts";
import type { Command } from "../process/process-tree.ts";
import { Tail } from "../process/tail.ts";

const SHOWN_BYTES = 2000;
/** Shorter than a keeper's, so that a worker in a stopped run has time left to give its task back. */
const STOP_GRACE = 2 * SECOND;

/** The variable in which a keeper passes the roster's launch settings to the worker that it starts. */
export const TERMS_VARIABLE = "IAB_WORKER_TERMS";

export interface WorkerTerms extends Pick<AgentLaunch, "idleTimeoutMs" | "limitExitCodes" | "price"> {
  /** Counted for each call that reports no cost. */
  costPerCallUsd?: number;
  secrets?: Secret[];
}

export type Claim = NonNullable<ReplyOf<"claim">>;

export interface TaskOptions {
  agent: string;
  command: Command;
  leaseSeconds: number;
  taskTimeoutMs?: number;
  stop: AbortSignal;
}

/** The result to publish, or why there is none, and the call's cost. A claim is void once its task is taken away. */
export type Work = ({ content: string } | { dropped: "void" | "stopped" } | { limit: LimitReport }) & {
  usage: Usage;
};

export async function workOn(bus: Bus, claim: Claim, options: TaskOptions): Promise<Work> {
  const job = uniqueId();
  const env = {
    ...options.command.env,
    [TERMS_VARIABLE]: "",
    IAB_JOB: job,
    IAB_TASK_ID: claim.task_id,
    IAB_ATTEMPT: String(claim.attempts),
  };
  const command = { ...options.command, env };
  const terms: WorkerTerms = JSON.parse(options.command.env[TERMS_VARIABLE] || "{}");
  const [over, voided, flooded] = [new AbortController(), new AbortController(), new AbortController()];
  const stopping = AbortSignal.any([options.stop, over.signal, voided.signal, flooded.signal]);
  const owner: Owner = { stopping, record: ({ pid }) => startWatchdog(pid!, over.signal) };
  const held = holdClaim(bus, claim, options, over.signal).then(() => over.signal.aborted || voided.abort());
  const watch = new ClientWatch(command, terms.idleTimeoutMs, { price: terms.price });
  const [stdout, stderr] = [new Tail(MAX_TEXT_BYTES), new Tail(SHOWN_BYTES)];
  let exit: Ending;
  try {
    exit = await executeClient(owner, `IAB_JOB=${job}`, watch, {
      command,
      input: inputPieces(bus, claim, stopping),
      timeoutMs: options.taskTimeoutMs ?? Infinity,
      stopGraceMs: STOP_GRACE,
      limitExitCodes: terms.limitExitCodes,
      secrets: new Secrets([...secretsInVariables(env), ...terms.secrets ?? []]),
      onOutput(chunk, stream) {
        ({ stdout, stderr })[stream].add(chunk);
        if (stdout.total > MAX_TEXT_BYTES) flooded.abort("flooded");
      },
    });
  } catch (error) {
    if (options.stop.aborted) return { dropped: "stopped", usage: {} };
    return { content: `ERROR: the command did not start: ${messageOf(error)}`, usage: {} };
  } finally {
    over.abort();
    await held;
  }

  // If the command printed a plain answer, a line in it that looks like a client's error is only a quotation.
  const isAnswer = exit.outcome === "ok" && watch.state.printedText && !watch.state.streamed;
  const { outcome, detail, words, resets_at, sign_in } = isAnswer ? exit : watch.explain(exit);
  const { cost_usd, tokens } = watch.state.usage;
  const usage = { cost_usd: cost_usd ?? terms.costPerCallUsd, tokens };
  if (voided.signal.aborted) return { dropped: "void", usage };
  // The signal that stops this worker may have reached the command first, which is no failure of the task.
  if (outcome !== "ok" && options.stop.aborted) return { dropped: "stopped", usage };
  if (isRefusal(outcome)) {
    // A call that was turned away at once has cost nothing.
    return { limit: { kind: outcome, words, resets_at, sign_in }, usage: tokens ? usage : { cost_usd } };
  }
  const fault = outcome === "ok" ? undefined : outcome === "failed" ? `failed (${detail})` : detail;
  return { content: resultFrom(fault, stdout, stderr), usage };
}

/** The command's input: the payload, then each result that the task needs. Together they may not fit in a string. */
async function* inputPieces(bus: Bus, { payload, inputs }: Claim, signal: AbortSignal) {
  yield payload;
  for (const { task_id, author, content } of inputs) {
    const text = content ?? (await persistently(() => bus.call("result", { task_id }), { signal })).content;
    yield `\n\n--- input: the result of ${task_id}, by ${author} ---\n${text}`;
  }
}

/** Ends the command's process group if this worker is killed before `over`. On Windows the runtime does that. */
function startWatchdog(group: number, over: AbortSignal): void {
  if (process.platform === "win32") return;
  // When this process dies, the pipe closes without a line, and `read` fails.
  const script = 'read -r line || { kill -s TERM -- "-$1"; sleep "$2"; kill -s KILL -- "-$1"; }';
  const args = ["-c", script, "iab-watchdog", String(group), String(STOP_GRACE / SECOND)];
  // Detached, so that it survives a signal to this process's whole group.
  const watchdog = spawn("/bin/sh", args, { stdio: ["pipe", "ignore", "ignore"], detached: true });
  watchdog.on("error", () => {}).stdin.on("error", () => {});
  over.addEventListener("abort", () => watchdog.stdin.end("\n"));
}

/** Renews the lease until `over`, and resolves earlier only if the claim has become void. */
async function holdClaim(bus: Bus, claim: Claim, { agent, leaseSeconds }: TaskOptions, over: AbortSignal) {
  const { task_id, attempts: attempt } = claim;
  const renewalMs = Math.min(leaseSeconds / 3, 60) * SECOND;
  let renewAt = monotonicMs() + renewalMs;
  while (!over.aborted) {
    try {
      if (monotonicMs() >= renewAt) {
        renewAt = monotonicMs() + renewalMs;
        await bus.call("extend", { task_id, attempt, lease_seconds: leaseSeconds });
        await bus.call("touch", { agent });
      }
      const task = await bus.call("progress", { task_id });
      if (
        task.holder === null || task.attempts !== attempt || task.state === "done" || task.state === "failed"
      ) return;
      const timeout_seconds = Math.max(renewAt - monotonicMs(), 0) / SECOND;
      await bus.call("waitEvents", { since_seq: task.seq, task_id, limit: 1, timeout_seconds }, over);
    } catch (error) {
      // After an upgrade this worker could not publish. Its next call meets the same error, and ends it.
      if (hasCode(error, "stale", "not_found", "newer_format")) return;
      // Keep working after a failed renewal, since the bus also accepts a late result.
      await sleep(Math.min(renewalMs, SECOND), over);
    }
  }
}

function resultFrom(fault: string | undefined, stdout: Tail, stderr: Tail): string {
  const tooMuch = "printed more than the limit of 8 MiB";
  if (stdout.total > MAX_TEXT_BYTES) fault = tooMuch;
  if (fault === undefined) {
    try {
      const text = decodeText(stdout.bytes(), "its output");
      if (Buffer.byteLength(text) > MAX_TEXT_BYTES) fault = tooMuch;
      else if (/\S/.test(text)) return text;
      else fault = "printed nothing";
    } catch (error) {
      fault = `printed no text: ${messageOf(error).replace(/\.$/, "")}`;
    }
  }
  const end = (tail: Tail) => tail.bytes().subarray(-SHOWN_BYTES).toString().replaceAll("\0", "\ufffd");
  return `ERROR: the command ${fault}.\n--- end of standard output ---\n${end(stdout)}\n` +
    `--- end of standard error ---\n${end(stderr)}`;
}

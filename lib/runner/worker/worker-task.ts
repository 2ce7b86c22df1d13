// One claimed task, piped through a command that has no tools.
import type { Writable } from "node:stream";
import { hasCode, messageOf } from "../../base/errors.ts";
import { uniqueId } from "../../base/names.ts";
import { aborted, monotonicMs, SECOND, sleep } from "../../base/time.ts";
import type { LimitReport } from "../../bus/runs/limits.ts";
import { MAX_TEXT_BYTES } from "../../bus/schemas.ts";
import type { Usage } from "../../clients/output/entries.ts";
import { type Bus, persistently } from "../../bus/client.ts";
import { secretsInVariables } from "../../project/secret-values.ts";
import { Secrets } from "../../project/secrets.ts";
import { decodeText } from "../../project/text.ts";
import type { ReplyOf } from "../../bus/operations.ts";
import { ClientWatch } from "../keeper/client-watch.ts";
import { allowForShutdown, type Ending, endingOf } from "../keeper/execute.ts";
import { guard, needsPrompt } from "../keeper/guarded-command.ts";
import { AwakeTimer } from "../process/awake-timer.ts";
import { type Command, endTree, exitOf, outputDrained, startTree } from "../process/process-tree.ts";
import { Tail } from "../process/tail.ts";
import { startWatchdog } from "../process/watchdog.ts";
import { TERMS_VARIABLE, termsIn } from "./terms.ts";

const SHOWN_BYTES = 2000;
const STOP_GRACE = 2 * SECOND;

export type Claim = NonNullable<ReplyOf<"claim">>;

export interface TaskOptions {
  agent: string;
  command: Command;
  leaseSeconds: number;
  taskTimeoutMs?: number;
  stop: AbortSignal;
}

/** What to publish, or why there is nothing to, and what the call used. */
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
  const over = new AbortController();
  const pieces = inputPieces(bus, claim, needsPrompt(options.command) ? options.stop : over.signal);
  let guarded, started;
  try {
    const prompt = needsPrompt(options.command) ? (await Array.fromAsync(pieces)).join("") : undefined;
    guarded = guard({ ...options.command, env }, prompt);
    started = await startTree(guarded.command, `IAB_JOB=${job}`);
  } catch (error) {
    guarded?.removeFiles();
    if (options.stop.aborted) return { dropped: "stopped", usage: {} };
    return { content: `ERROR: the command did not start: ${messageOf(error)}`, usage: {} };
  }
  const { child, tree } = started;
  const dismissWatchdog = startWatchdog(tree.pid!, STOP_GRACE);
  const terms = termsIn(options.command.env);
  const watch = new ClientWatch(guarded.command, terms.idleTimeoutMs);
  const [stdout, stderr] = [new Tail(MAX_TEXT_BYTES), new Tail(SHOWN_BYTES)];
  const flooded = new AbortController();
  const secrets = new Secrets([...secretsInVariables(env), ...terms.secrets ?? []]);
  const filters = (["stdout", "stderr"] as const).map((stream) => {
    const filter = secrets.filter((chunk) => {
      ({ stdout, stderr })[stream].add(chunk);
      watch.add(chunk, stream);
      if (stdout.total > MAX_TEXT_BYTES) flooded.abort();
    });
    child[stream]!.on("data", filter.write);
    return filter;
  });
  const inputFailed = new Promise<Ending>((resolve) => {
    writeInput(child.stdin!, needsPrompt(options.command) ? [guarded.input] : pieces).catch((error) =>
      resolve({ outcome: "failed", detail: `an input could not be read: ${messageOf(error)}` })
    );
  });

  const { taskTimeoutMs = Infinity } = options;
  const held = holdClaim(bus, claim, options, over.signal);
  const exit = await Promise.race<Ending>([
    exitOf(child).then(async (exit) => {
      await allowForShutdown(exit, options.stop);
      return endingOf(exit, terms.limitExitCodes);
    }),
    new AwakeTimer(taskTimeoutMs, over.signal).elapsed.then(() => ({
      outcome: "timeout",
      detail: `timed out after ${taskTimeoutMs / SECOND} s`,
    })),
    watch.overdue,
    inputFailed,
    aborted(flooded.signal).then(() => ({ outcome: "ok", detail: "flooded" })),
    aborted(options.stop, over.signal).then(() => ({ outcome: "stopped", detail: "stopped" })),
    held.then(() => ({ outcome: "lost", detail: "its claim became void" })),
  ]);
  over.abort();
  await endTree(tree, STOP_GRACE);
  dismissWatchdog();
  guarded.removeFiles();
  await Promise.all([outputDrained(child), held]);
  for (const filter of filters) filter.end();
  watch.close();

  // If the command printed a plain answer, a line in it that looks like a client's error is only a quotation.
  const isAnswer = exit.outcome === "ok" && watch.state.printedText && !watch.state.streamed;
  const { outcome, detail, words, resets_at, sign_in } = isAnswer ? exit : watch.explain(exit);
  const { cost_usd, tokens } = watch.state.usage;
  const usage = { cost_usd: cost_usd ?? terms.costPerCallUsd, tokens };
  if (exit.outcome === "lost") return { dropped: "void", usage };
  // The signal that stops this worker may have reached the command first, which is no failure of the task.
  if (outcome !== "ok" && options.stop.aborted) return { dropped: "stopped", usage };
  if (outcome === "limited" || outcome === "signed_out") {
    // A call that was turned away at once has cost nothing.
    return { limit: { kind: outcome, words, resets_at, sign_in }, usage: tokens ? usage : { cost_usd } };
  }
  const fault = outcome === "ok" ? undefined : outcome === "failed" ? `failed (${detail})` : detail;
  return { content: resultFrom(fault, stdout, stderr), usage };
}

/** One input at a time, since together they may be more than memory or a string holds. */
async function* inputPieces(bus: Bus, { payload, inputs }: Claim, signal: AbortSignal) {
  yield payload;
  for (const { task_id, author, content } of inputs) {
    const text = content ?? (await persistently(() => bus.call("result", { task_id }), { signal })).content;
    yield `\n\n--- input: the result of ${task_id}, by ${author} ---\n${text}`;
  }
}

async function writeInput(stdin: Writable, pieces: AsyncIterable<string> | string[]) {
  for await (const text of pieces) {
    // A command need not read its input.
    if (await new Promise((resolve) => stdin.write(text, resolve))) return;
  }
  stdin.end();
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
      // A renewal that merely failed voids nothing: late work is still accepted.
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

// One claimed task, piped through a command that has no tools.
import { hasCode, messageOf } from "../../base/errors.ts";
import { uniqueId } from "../../base/names.ts";
import { aborted, SECOND, sleep } from "../../base/time.ts";
import { MAX_TEXT_BYTES } from "../../bus/schemas.ts";
import { type Bus, persistently } from "../../connect/bus.ts";
import { decodeText } from "../../project/text.ts";
import type { ReplyOf } from "../../reply/replies.ts";
import { AwakeTimer } from "../process/awake-timer.ts";
import {
  type Command,
  describeExit,
  endTree,
  exitOf,
  outputDrained,
  startTree,
} from "../process/process-tree.ts";
import { Tail } from "../process/tail.ts";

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

/** What to publish, or why there is nothing to. */
export type Work = { content: string } | { dropped: "void" | "stopped" };

type Ending = { fault?: string } | { dropped: "void" | "stopped" };

export async function workOn(bus: Bus, claim: Claim, options: TaskOptions): Promise<Work> {
  const input = await persistently(() => inputFor(bus, claim), { signal: options.stop });
  const job = uniqueId();
  const env = {
    ...options.command.env,
    IAB_JOB: job,
    IAB_TASK_ID: claim.task_id,
    IAB_ATTEMPT: String(claim.attempts),
  };
  let started;
  try {
    started = await startTree({ ...options.command, env }, `IAB_JOB=${job}`);
  } catch (error) {
    return { content: `ERROR: the command did not start: ${messageOf(error)}` };
  }
  const { child, tree } = started;
  const [stdout, stderr] = [new Tail(MAX_TEXT_BYTES), new Tail(SHOWN_BYTES)];
  const [over, flooded] = [new AbortController(), new AbortController()];
  child.stderr!.on("data", (chunk) => stderr.add(chunk));
  child.stdout!.on("data", (chunk) => {
    stdout.add(chunk);
    if (stdout.total > MAX_TEXT_BYTES) flooded.abort();
  });
  child.stdin!.end(input);

  const { taskTimeoutMs = Infinity } = options;
  const held = holdClaim(bus, claim, options, over.signal);
  const ending = await Promise.race<Ending>([
    exitOf(child).then((exit) => exit.code === 0 ? {} : { fault: `failed (${describeExit(exit)})` }),
    new AwakeTimer(taskTimeoutMs, over.signal).elapsed.then(() => ({
      fault: `timed out after ${taskTimeoutMs / SECOND} s`,
    })),
    aborted(flooded.signal).then(() => ({})),
    aborted(options.stop, over.signal).then(() => ({ dropped: "stopped" })),
    held.then(() => ({ dropped: "void" })),
  ]);
  over.abort();
  await endTree(tree, STOP_GRACE);
  await Promise.all([outputDrained(child), held]);
  if ("dropped" in ending) return ending;
  // The signal that stops this worker may have reached the command first, which is no failure of the task.
  if (ending.fault && options.stop.aborted) return { dropped: "stopped" };
  return { content: resultFrom(ending.fault, stdout, stderr) };
}

async function inputFor(bus: Bus, { payload, inputs }: Claim): Promise<string> {
  const parts = [payload];
  for (const { task_id, author, content } of inputs) {
    const text = content ?? (await bus.call("result", { task_id })).content;
    parts.push(`--- input: the result of ${task_id}, by ${author} ---\n${text}`);
  }
  return parts.join("\n\n");
}

/** Renews the lease until `over`, and resolves earlier only if the claim has become void. */
async function holdClaim(bus: Bus, claim: Claim, { agent, leaseSeconds }: TaskOptions, over: AbortSignal) {
  const { task_id, attempts: attempt } = claim;
  const renewalMs = Math.min(leaseSeconds / 3, 60) * SECOND;
  let renewAt = performance.now() + renewalMs;
  while (!over.aborted) {
    try {
      if (performance.now() >= renewAt) {
        renewAt = performance.now() + renewalMs;
        await bus.call("extend", { task_id, attempt, lease_seconds: leaseSeconds });
        await bus.call("touch", { agent });
      }
      const task = await bus.call("progress", { task_id });
      if (
        task.holder === null || task.attempts !== attempt || task.state === "done" || task.state === "failed"
      ) return;
      const timeout_seconds = Math.max(renewAt - performance.now(), 0) / SECOND;
      await bus.call("waitEvents", { since_seq: task.seq, task_id, limit: 1, timeout_seconds }, over);
    } catch (error) {
      // After an upgrade this worker could not publish. Its next call meets the same error, and ends it.
      if (hasCode(error, "stale", "newer_format")) return;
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

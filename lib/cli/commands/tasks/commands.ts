import { BusError } from "../../../base/errors.ts";
import { MAX_TEXT_BYTES } from "../../../bus/schemas.ts";
import * as lines from "../../../status/wording/lines.ts";
import type { Invocation } from "../../invocation.ts";
import { sayRaw, warn } from "../../output.ts";
import {
  command,
  durationOption,
  listOption,
  numberOption,
  option,
  positional,
  textArgs,
  toggle,
} from "../../parse/command.ts";

const id = positional("The task's id");
const attempt = numberOption("N", "The attempts value of your claim");
const timeout = durationOption("Give up waiting after this long");

export const commands = [
  command({
    name: "push",
    group: "Tasks",
    summary: "Queue a task for an agent",
    example: "git diff | {iab} push kimi review-1 --wait",
    args: {
      agent: positional("Who is to do it"),
      id: positional("A new id for the task"),
      ...textArgs,
      priority: numberOption("N", "Higher goes first (default 1)", "p"),
      "max-attempts": numberOption("N", "Claims before it is dead (default 3)"),
      from: option("AGENT", "Who is told when it settles (default: your identity)"),
      after: listOption("IDS", "Wait for these tasks, and get their results as inputs"),
      "review-of": listOption("IDS", "Like --after, and their authors cannot take it"),
      replaces: option("ID", "Cancel that task and take over its dependants"),
      "no-notify": toggle("Does nothing, since a push leaves no notification"),
      wait: toggle("Wait, and print the result alone"),
      timeout,
    },
    async run(args, invocation) {
      invocation.errorsToStderr = args.wait;
      requireWaitFor(args);
      const payload = invocation.text(args, MAX_TEXT_BYTES);
      const { bus } = await invocation.session({ roster: "sound" });
      const receipt = await bus.call("push", {
        agent: args.agent,
        task_id: args.id,
        payload,
        priority: args.priority,
        max_attempts: args["max-attempts"],
        sender: args.from,
        after: args.after,
        review_of: args["review-of"],
        replaces: args.replaces,
      });
      if (!args.wait) return lines.pushed(receipt, invocation.program);
      if (receipt.warning && receipt.state === "queued") warn(receipt.warning);
      return printResult({ ...args, raw: true }, invocation);
    },
  }),
  command({
    name: "claim",
    group: "Tasks",
    summary: "Take the next task of a queue, under a lease",
    example: "claim kimi --lease 30m",
    args: {
      agent: positional("Whose queue"),
      lease: durationOption("How long it is yours (default 900 s)"),
      "task-id": option("ID", "Take this task rather than the next"),
      by: option("AGENT", "Who takes it, from a shared queue"),
    },
    run: async (args, { call }) =>
      await call("claim", {
        agent: args.agent,
        lease_seconds: args.lease,
        task_id: args["task-id"],
        by: args.by,
      }) ??
        lines.NO_TASK,
  }),
  command({
    name: "publish",
    group: "Tasks",
    summary: "Settle a claimed task; a result that starts with ERROR: fails it",
    example: "publish kimi review-1 --attempt 1 --file review.md",
    args: {
      agent: positional("Who claimed it"),
      id,
      ...textArgs,
      attempt,
      "cost-usd": numberOption("X", "What the work cost"),
      failed: toggle("Fail it, whatever the text starts with"),
      force: toggle("Settle it without holding the claim"),
    },
    async run({ agent, id, attempt, force, failed, ...args }, invocation) {
      const content = invocation.text(args, MAX_TEXT_BYTES);
      return lines.published(
        await invocation.call("publish", {
          agent,
          task_id: id,
          content,
          attempt,
          force,
          failed,
          cost_usd: args["cost-usd"],
        }),
      );
    },
  }),
  command({
    name: "decline",
    group: "Tasks",
    summary: "Turn a task down: a shared queue offers it to the others, and otherwise it fails",
    example: 'decline desk@general fix-1 --reason "No Rust here" --by kimi',
    args: {
      agent: positional("Whose queue"),
      id,
      reason: { ...option("TEXT", "Why"), required: true },
      attempt,
      by: option("AGENT", "Who declines it (default: its holder)"),
    },
    run: async ({ id, reason, ...args }, { call }) =>
      lines.declined(await call("decline", { ...args, task_id: id, reason: reason! })),
  }),
  command({
    name: "extend",
    group: "Tasks",
    summary: "Keep a claimed task for longer",
    example: "extend review-1 --lease 1h --attempt 1",
    args: { id, lease: durationOption("From now (default 900 s)"), attempt },
    run: async ({ id, lease, attempt }, { call }) =>
      lines.extended(await call("extend", { task_id: id, lease_seconds: lease, attempt })),
  }),
  command({
    name: "result",
    group: "Tasks",
    summary: "Read a task's result, or wait for it",
    example: "result review-1 --wait --raw > review.md",
    args: {
      id,
      wait: toggle("Wait until it settles or can no longer finish by itself"),
      timeout,
      raw: toggle("Print the content alone, and exit 1 unless it is done"),
    },
    run(args, invocation) {
      invocation.errorsToStderr = args.raw;
      requireWaitFor(args);
      return printResult(args, invocation);
    },
  }),
  command({
    name: "cancel",
    group: "Tasks",
    summary: "Cancel a task, and stop the run that holds it",
    example: "cancel review-1",
    args: { id },
    run: async ({ id }, { call }) => lines.cancelled(await call("cancel", { task_id: id })),
  }),
  command({
    name: "requeue",
    group: "Tasks",
    summary: "Give a task fresh attempts, or move it to another agent",
    example: "requeue review-1 --to codex",
    args: { id, to: option("AGENT", "Move it to this queue") },
    async run({ id, to }, invocation) {
      const receipt = await invocation.call("requeue", { task_id: id, to });
      if (!receipt.plan) return lines.requeued(receipt, invocation.program);
      return (await import("../plans/receipt.ts")).describeReceipt(
        invocation,
        receipt,
        "goes on, with fresh rounds",
      );
    },
  }),
];

function requireWaitFor({ wait, timeout }: { wait: boolean; timeout?: number }): void {
  if (timeout !== undefined && !wait) throw new BusError("usage", "--timeout limits a wait; add --wait.");
}

async function printResult(
  args: { id: string; wait: boolean; timeout?: number; raw: boolean },
  invocation: Invocation,
) {
  const result = args.wait
    ? await invocation.call("waitResult", { task_id: args.id, timeout_seconds: args.timeout })
    : await invocation.call("result", { task_id: args.id });
  if (!args.raw) return result;
  sayRaw(result.content);
  if (result.status !== "done") invocation.exitCode = 1;
}

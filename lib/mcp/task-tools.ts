import { hasCode } from "../base/errors.ts";
import type { Bus } from "../bus/client.ts";
import * as lines from "../status/wording/lines.ts";
import { claimPage, pageOf, taskPage } from "./pages.ts";
import { maybeFlag, maybeList, maybeNumber, maybeText, text, tool } from "./tool.ts";

const attempt = maybeNumber("The attempts value of your claim");
const offset = maybeNumber("The last reply's next_offset");

export const taskTools = {
  push_task: tool({
    description: "Queue a task for an agent. The payload must be complete in itself. Safe to repeat.",
    idempotent: true,
    parameters: {
      target_agent: text(),
      task_id: text("A new unique id"),
      payload: text(),
      priority: maybeNumber("Higher first; default 1"),
      max_attempts: maybeNumber(),
      sender: maybeText("Told when it settles; default you"),
      after: maybeList("Tasks that must be done first; their results become its inputs"),
      review_of: maybeList("Like after, and their authors cannot take it"),
      replaces: maybeText("A task to cancel and take the dependants of"),
    },
    run: async ({ session }, { target_agent, ...task }) =>
      lines.pushed(
        await session.bus.call("push", { agent: target_agent, ...task }),
        session.surroundings.program,
      ),
  }),
  claim_task: tool({
    description:
      "Take the next task of your own queue under a lease, or get NO_TASK. Only a claimed task is work.",
    parameters: {
      agent_name: text(),
      lease_seconds: maybeNumber("Default 900"),
      task_id: maybeText(),
      by: maybeText("You, on a shared queue"),
    },
    async run({ session, limits, claims, ifUnseen }, { agent_name, ...wanted }) {
      const claim = await session.bus.call("claim", { agent: agent_name, ...wanted });
      if (!claim) return lines.NO_TASK;
      claims.set(claim.task_id, claim.attempts);
      ifUnseen(() => giveBack(session.bus, claim.task_id, claim.attempts));
      return claimPage(claim, limits.chars);
    },
  }),
  publish_result: tool({
    description:
      "Settle your claimed task with the deliverable itself, or with 'ERROR: reason' if blocked. " +
      "Refused as stale means the work is obsolete.",
    parameters: {
      agent_name: text(),
      task_id: text(),
      result_content: text(),
      attempt,
      cost_usd: maybeNumber(),
      force: maybeFlag(),
    },
    unlisted: ["force"],
    async run({ session, claims }, { agent_name, task_id, result_content, attempt, cost_usd, force }) {
      const result = { agent: agent_name, task_id, content: result_content, cost_usd, force };
      return lines.published(
        await session.bus.call("publish", { ...result, attempt: attempt ?? claims.get(task_id) }),
      );
    },
  }),
  decline_task: tool({
    description: "Turn a task down. A shared queue offers it to others; else it fails.",
    parameters: { agent_name: text(), task_id: text(), reason: text(), by: maybeText(), attempt },
    unlisted: ["attempt"],
    aliases: { agent_name: ["agent", "queue"] },
    async run({ session, claims }, { agent_name, attempt, ...input }) {
      const claim = { agent: agent_name, attempt: attempt ?? claims.get(input.task_id) };
      return lines.declined(await session.bus.call("decline", { ...input, ...claim }));
    },
  }),
  extend_lease: tool({
    description: "Keep a claimed task for this many more seconds.",
    parameters: {
      task_id: text(),
      seconds: maybeNumber("Default 900"),
      attempt,
      lease_seconds: maybeNumber("Same as seconds"),
    },
    async run({ session, claims }, { task_id, seconds, lease_seconds, attempt }) {
      const lease = {
        task_id,
        lease_seconds: seconds ?? lease_seconds,
        attempt: attempt ?? claims.get(task_id),
      };
      return lines.extended(await session.bus.call("extend", lease));
    },
  }),
  read_result: tool({
    description: "Read a task's result, or wait for it. An error says why there is none yet.",
    readOnly: true,
    parameters: { task_id: text(), wait_seconds: maybeNumber(), offset },
    async run({ session: { bus }, limits, signal }, { task_id, wait_seconds, offset }) {
      const result = wait_seconds === undefined
        ? await bus.call("result", { task_id })
        : await bus.call("waitResult", {
          task_id,
          timeout_seconds: Math.min(wait_seconds, limits.waitSeconds),
        }, signal);
      const how = "Call again with offset = next_offset for the rest.";
      return pageOf(result, "content", { offset: wholeOffset(offset), chars: limits.chars, how });
    },
  }),
  read_task: tool({
    description: "A task's payload, state and history, and why it is waiting.",
    readOnly: true,
    parameters: { task_id: text(), offset },
    run: async ({ session, limits }, { task_id, offset }) =>
      taskPage(await session.bus.call("show", { task_id }), wholeOffset(offset), limits.chars),
  }),
  cancel_task: tool({
    destructive: true,
    description: "Cancel an unsettled task, or dismiss a failed one. requeue_task undoes it.",
    idempotent: true,
    parameters: { task_id: text() },
    run: async ({ session }, input) => lines.cancelled(await session.bus.call("cancel", input)),
  }),
  requeue_task: tool({
    destructive: true,
    description: "Queue a claimed, failed, dead or cancelled task again, or move a task to another agent.",
    parameters: { task_id: text(), to: maybeText() },
    run: async ({ session }, input) =>
      lines.requeued(await session.bus.call("requeue", input), session.surroundings.program),
  }),
};

async function giveBack(bus: Bus, task_id: string, attempt: number): Promise<void> {
  try {
    await bus.call("release", { task_id, attempt, count_attempt: false });
  } catch (error) {
    if (!hasCode(error, "stale")) throw error;
  }
}

function wholeOffset(offset = 0): number {
  return Math.max(Math.floor(offset), 0);
}

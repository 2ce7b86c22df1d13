import * as v from "valibot";
import type { Tx } from "../../store/store.ts";
import { type AgentRow, resolveAgent } from "../agents/addresses.ts";
import { spentAccount } from "../budgets/accounts.ts";
import { operation } from "../operation.ts";
import { callersRun } from "../runs/rows.ts";
import { agentName } from "../schemas.ts";
import { queueOf, readyCount } from "../tasks/rows.ts";

const MOST_IDS = 50;

export const SIGNAL_KINDS = ["task", "notification", "any"] as const;
export const signalInputs = {
  agent: agentName,
  on: v.optional(v.picklist(SIGNAL_KINDS, "must be task, notification or any"), "any"),
};

export interface Signals {
  signalled: boolean;
  agent: string;
  tasks: string[];
  task_count: number;
  notifications: number;
  broadcasts: number[];
}

export const signals = operation({
  input: v.object(signalInputs),
  access: "paired",
  mode: "read",
  run: async (tx, caller, input) =>
    signalsOf(tx, await resolveAgent(tx, caller, input.agent), input.on, !!await callersRun(tx, caller)),
});

export async function signalsOf(
  tx: Tx,
  agent: AgentRow,
  on: (typeof SIGNAL_KINDS)[number],
  inRun: boolean,
): Promise<Signals> {
  const queue = await queueOf(tx, agent.name);
  const queued = inRun ? await readyCount(tx, queue) : queue.queued;
  const claimable = queued === 0 || await spentAccount(tx, agent.name) ? 0 : queued;
  const tasks = claimable === 0 ? [] : await tx.all<{ id: string }>(
    `SELECT id FROM tasks WHERE state = 'queued' AND agent = ? ${inRun ? "AND +not_before IS NULL" : ""}
     ORDER BY priority DESC, seq LIMIT ${MOST_IDS}`,
    agent.name,
  );
  const broadcasts = agent.unread === 0 ? [] : await tx.all<{ broadcast_id: number }>(
    `SELECT broadcast_id FROM messages WHERE recipient = ? AND seq > ? AND broadcast_id IS NOT NULL
     ORDER BY seq LIMIT ${MOST_IDS}`,
    agent.name,
    agent.read_seq,
  );
  return {
    signalled: (on !== "notification" && claimable > 0) || (on !== "task" && agent.unread > 0),
    agent: agent.name,
    tasks: tasks.map((task) => task.id),
    task_count: claimable,
    notifications: agent.unread,
    broadcasts: broadcasts.map((message) => message.broadcast_id),
  };
}

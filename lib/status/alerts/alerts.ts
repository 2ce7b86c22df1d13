// Which alerts are still to be sent. The bus keeps the record, so that each goes out once whoever sends it.
import * as v from "valibot";
import { DAY, MINUTE, SECOND } from "../../base/time.ts";
import type { Tx } from "../../store/store.ts";
import { allAgents } from "../../bus/agents/addresses.ts";
import { toUsd } from "../../bus/budgets/accounts.ts";
import { keyWaits } from "../../bus/budgets/rosters.ts";
import type { Caller } from "../../bus/caller.ts";
import { lastEventSeq } from "../../bus/journal.ts";
import { operation, requireWrite } from "../../bus/operation.ts";
import { type Plan, planQueue, readPlans } from "../../plans/state/tables.ts";
import { filledText } from "../../bus/schemas.ts";
import { queueOf } from "../../bus/tasks/rows.ts";
import { type Concern, needsAttention } from "../attention.ts";

/** Longer than a sender lets the command run. If the sender dies, another tries after this. */
const ALERT_LEASE = MINUTE;
/** Work is often unserved for a moment, as while a supervisor starts. */
const SETTLING_TIME = 5 * SECOND;
const [FIRST_RETRY, LONGEST_RETRY] = [SECOND, 15 * MINUTE];
const REMEMBERED_FOR = 30 * DAY;

export type EndedPlan = Pick<Plan, "name" | "outcome" | "estimated"> & {
  merged: number;
  cost_usd: number | null;
};

interface Subject {
  id: string;
  about: { concern: Concern } | { plan: EndedPlan };
  /** True for a one-off event, whose id has its time. False for a state, which alerts again if it recurs. */
  isEvent: boolean;
  settles?: boolean;
}

interface AlertRow {
  id: string;
  /** The roster by which it was found. Another may not see the same concerns, and must not take it for gone. */
  owner: string;
  /** Until then it is remembered even while its subject is not listed. */
  kept_until: number;
  /** Null once it is sent. */
  due_at: number | null;
  failures: number;
  error: string | null;
}

/** Leases the next alert that is due. `retry_ms` is the time until a failed one is. */
export const takeAlert = operation({
  input: v.object({}),
  access: "paired",
  mode: "read",
  async run(tx, caller) {
    const subjects = await listSubjects(tx, caller);
    const rows = await recordSubjects(tx, caller, subjects);
    const unsent = subjects.map((subject) => ({ ...subject, ...rows.get(subject.id)! }))
      .filter(({ due_at }) => due_at !== null);
    if (unsent.length > 0 && await keyWaits(tx, caller, "alert")) {
      return { alert: null, retry_ms: null, seq: await lastEventSeq(tx) };
    }
    const next = unsent.find(({ due_at }) => due_at! <= tx.now);
    if (next) {
      requireWrite(tx);
      await tx.run("UPDATE alerts SET due_at = ? WHERE id = ?", tx.now + ALERT_LEASE, next.id);
    }
    const retries = unsent.filter(({ failures }) => failures > 0).map(({ due_at }) => due_at! - tx.now);
    return {
      alert: next ? { id: next.id, about: next.about } : null,
      retry_ms: retries.length > 0 ? Math.min(...retries) : null,
      seq: await lastEventSeq(tx),
    };
  },
});

/** Ends a delivery. With an `error`, it is retried with back-off. */
export const endAlert = operation({
  input: v.object({ id: filledText(4096), error: v.optional(filledText(4096)) }),
  access: "paired",
  mode: "write",
  async run(tx, _caller, { id, error = null }) {
    const row = await tx.get<AlertRow>("SELECT * FROM alerts WHERE id = ? AND due_at IS NOT NULL", id);
    if (!row) return { failures: 0 };
    const failures = row.failures + Number(error !== null);
    const due_at = error === null ? null : tx.now + Math.min(FIRST_RETRY * 2 ** row.failures, LONGEST_RETRY);
    await tx.run(
      "UPDATE alerts SET due_at = ?, failures = ?, error = ? WHERE id = ?",
      due_at,
      failures,
      error,
      id,
    );
    return { failures };
  },
});

/** The alerts whose command has failed and that are still not sent, with one of the errors. Null if none is. */
export const failedAlerts = operation({
  input: v.object({}),
  access: "paired",
  mode: "read",
  async run(tx) {
    const rows = await tx.all<{ error: string }>(
      "SELECT error FROM alerts WHERE error IS NOT NULL ORDER BY due_at",
    );
    return rows.length > 0 ? { count: rows.length, error: rows.at(-1)!.error } : null;
  },
});

async function listSubjects(tx: Tx, caller: Caller): Promise<Subject[]> {
  // Whoever paused a plan knows that they did.
  const concerns = (await needsAttention(tx, caller, await allAgents(tx)))
    .filter((concern) => concern.cause !== "plan" || concern.facts.need.cause !== "paused");
  const subjects = concerns.map(subjectOf);
  for (const plan of await readPlans(tx, "WHERE outcome IS NOT NULL AND updated_at > ?", tx.now - DAY)) {
    const { name, outcome, tip, created_at, cost_micro, estimated } = plan;
    const { done: merged } = await queueOf(tx, planQueue(name));
    const about = { plan: { name, outcome, merged, estimated, cost_usd: toUsd(cost_micro) } };
    subjects.push({ id: ["ended", name, created_at, outcome, tip].join(" "), about, isEvent: true });
  }
  return [...new Map(subjects.map((subject) => [subject.id, subject])).values()];
}

/** An id leaves out whatever changes while the concern lasts, such as which of several waiting tasks is named. */
function subjectOf(concern: Concern): Subject {
  const { cause, kind, agent, task_id, since } = concern;
  const subject = (parts: unknown[], traits: Partial<Subject> = {}) => (
    { id: [cause, ...parts].join(" "), about: { concern }, isEvent: false, ...traits }
  );
  switch (concern.cause) {
    case "dead":
    case "failed":
      return subject([task_id, since], { isEvent: true });
    case "holds_others":
      return subject([concern.facts.task_id]);
    case "unserved":
      return subject([agent], { settles: true });
    case "stuck_run":
      return subject([agent, task_id], { settles: true });
    case "silent":
      return subject([concern.facts.run]);
    case "plan": {
      const { plan, need } = concern.facts;
      const isOfStoppedTask = ["answer", "approve", "requeue"].includes(need.action.kind) && !need.resumes;
      return isOfStoppedTask
        ? subject([task_id, since], { isEvent: true })
        : subject([plan, need.cause], { settles: need.cause === "unserved" });
    }
    default:
      return subject([kind, agent, task_id]);
  }
}

/** Adds the new subjects, and forgets those that are over. It writes nothing when there are neither. */
async function recordSubjects(tx: Tx, caller: Caller, subjects: Subject[]): Promise<Map<string, AlertRow>> {
  const rows = new Map((await tx.all<AlertRow>("SELECT * FROM alerts")).map((row) => [row.id, row]));
  const listed = new Set(subjects.map(({ id }) => id));
  const owner = caller.rosterOwner!;
  for (const row of rows.values()) {
    const isOver = row.owner === owner
      ? row.due_at !== null || row.kept_until <= tx.now
      : row.kept_until + REMEMBERED_FOR <= tx.now;
    if (listed.has(row.id) || !isOver) continue;
    requireWrite(tx);
    await tx.run("DELETE FROM alerts WHERE id = ?", row.id);
  }
  for (const { id, isEvent, settles } of subjects.filter(({ id }) => !rows.has(id))) {
    requireWrite(tx);
    const row = await tx.get<AlertRow>(
      "INSERT INTO alerts (id, owner, kept_until, due_at, failures) VALUES (?, ?, ?, ?, 0) RETURNING *",
      id,
      owner,
      tx.now + (isEvent ? REMEMBERED_FOR : 0),
      tx.now + (settles ? SETTLING_TIME : 0),
    );
    rows.set(id, row!);
  }
  return rows;
}

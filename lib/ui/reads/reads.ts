// Everything that the page can ask for. None of it changes the bus.
import { TASK_STATUSES } from "../../bus/tasks/rows.ts";
import type { Session } from "../../connect/session.ts";
import { reportOf } from "../../plans/report.ts";
import { readBranch, readPatch } from "./branch.ts";
import { fileOfDiff, outlineDiff } from "./diff.ts";
import { readLog, readWholeLog } from "./log.ts";
import { readExactText, readTask } from "./task.ts";

const LATEST_RUNS = 1000;

type Query = Record<string, string | undefined>;
type Read = (session: Session, query: Query, signal: AbortSignal) => Promise<unknown>;

export type Answers = { [Name in keyof typeof READS]: Awaited<ReturnType<(typeof READS)[Name]>> };

export const READS = {
  tasks: ({ bus }, { agent, state, search, since, limit }, signal) =>
    bus.call("tasks", {
      agent,
      search,
      since_seconds: numberIn(since),
      limit: numberIn(limit),
      state: TASK_STATUSES.find((known) => known === state),
      count: true,
    }, signal),
  timeline: ({ bus }, { since }) => bus.call("timeline", { since_seconds: numberIn(since) }),
  costs: ({ bus }, { since }) => bus.call("costs", { since_seconds: Number(since) }),
  plan: (session, { name = "" }) => reportOf(session, name),
  task: (session, { id = "" }) => readTask(session, id),
  runsFor: async ({ bus }, { id }) =>
    (await bus.call("runs", { limit: LATEST_RUNS })).filter(({ task_id }) => task_id === id),
  text: (session, { id = "", part = "", index }) => readExactText(session, id, part, Number(index)),
  message: async ({ bus }, { seq, to }) => {
    const one = { since_seq: Number(seq) - 1, limit: 1 };
    return (await (to ? bus.call("poll", { agent: to, ...one }) : bus.call("channel", one))).items[0]
      ?.message ?? null;
  },
  wholeLog: (session, { run = "" }) => readWholeLog(session, run),
  log: (session, { run = "", bytes, end }) => readLog(session, run, numberIn(bytes), numberIn(end)),
  branch: (session, { plan = "" }) => readBranch(session, plan),
  patch: readPatch,
  diff: async (session, query) => outlineDiff(await readPatch(session, query), numberIn(query.files)),
  diffFile: async (session, query) =>
    fileOfDiff(await readPatch(session, query), Number(query.index), Number(query.lines)),
} satisfies Record<string, Read>;

function numberIn(text: string | undefined): number | undefined {
  return text === undefined ? undefined : Number(text);
}

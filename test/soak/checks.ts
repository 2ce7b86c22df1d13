// The promises, checked against what the clients were told and what the bus holds. A result's content is its
// ticket, `task#attempt`, so it shows whose work was kept whatever the journal says.
import { TASK_STATUSES } from "../../lib/bus/tasks/rows.ts";
import { STRANDED } from "./actors.ts";

export async function readBus({ query, integrity }) {
  return {
    tasks: await query(
      `SELECT id, agent, state, payload, content FROM tasks LEFT JOIN payloads ON payloads.task_seq = tasks.seq
       LEFT JOIN results ON results.seq = result_seq`,
    ),
    events: (await query(
      "SELECT event, task_id, agent, data FROM events ORDER BY seq",
    ))
      .map((event) => ({ ...event, data: JSON.parse(event.data) })),
    messages: await query(
      "SELECT seq, recipient, author, message FROM messages",
    ),
    queues: await query("SELECT * FROM queues"),
    agents: await query("SELECT name, unread, read_seq FROM agents"),
    damage: await integrity(),
  };
}

/** Every promise, with the list of its breaches. */
export function check(told, bus) {
  const tasks = new Map(bus.tasks.map((task) => [task.id, task]));
  const kept = (ticket) => tasks.get(ticket.split("#")[0])?.content === ticket;
  const messages = new Map(
    bus.messages.map(({ seq, message }) => [Number(seq), message]),
  );
  const journal = replay(bus.events, tasks);
  return {
    "no acknowledged write lost": [
      ...told.pushes.filter(({ id, payload }) => tasks.get(id)?.payload !== payload)
        .map(({ id }) => `the push of ${id}`),
      ...told.claims.filter((ticket) => !journal.claims.has(ticket)).map((
        ticket,
      ) => `the claim ${ticket}`),
      ...told.published.filter((ticket) => !kept(ticket)).map((ticket) => `the result ${ticket}`),
      ...told.settled.filter((id) => tasks.get(id)?.state !== "done").map((
        id,
      ) => `the result of ${id}`),
      ...told.messages.filter(({ seq, message }) => messages.get(seq) !== message)
        .map(({ seq }) => `message ${seq}`),
    ],
    "no attempt issued twice": [
      ...repeats(told.claims).map((ticket) => `two clients were given ${ticket}`),
      ...journal.misnumbered,
    ],
    "no stale result accepted": [
      ...told.refused.filter(kept).map((ticket) => `${ticket} was refused, yet kept`),
      ...journal.stale,
    ],
    "no two runs of one instance": [
      ...told.overlaps.map((run) => `${run} met a live process of an earlier run`),
      ...journal.overlaps,
    ],
    "no wake missed": [
      ...told.missedWakes,
      ...bus.tasks.filter(({ state, agent }) => state !== "done" && agent !== STRANDED)
        .map(({ id, state, agent }) => `${id} was left ${state} for ${agent}`),
    ],
    "nothing stuck in silence": bus.tasks.filter(({ state }) =>
      !["done", "failed", "cancelled"].includes(state)
    )
      .filter(({ id, agent }) => !told.attention.some((item) => item.task_id === id || item.agent === agent))
      .map(({ id, state }) => `${id} stayed ${state}, and was not listed`),
    "the database intact": [...bus.damage, ...miscounts(bus)],
    "nothing else went wrong": [
      ...told.surprises,
      ...repeats(told.polled).map((seq) => `message ${seq} was polled twice`),
    ],
  };
}

function replay(events, tasks) {
  const found = { claims: new Set(), misnumbered: [], stale: [], overlaps: [] };
  const [attempts, standing, openRuns] = [new Map(), new Map(), new Map()];
  for (const { event, task_id: id, agent, data } of events) {
    if (event === "claim") {
      const { attempt } = data;
      if (attempt !== (attempts.get(id) ?? 0) + 1) {
        found.misnumbered.push(`${id}#${attempt} is out of turn`);
      }
      attempts.set(id, attempt);
      standing.set(id, `${id}#${attempt}`);
      found.claims.add(`${id}#${attempt}`);
    } else if (
      event === "publish" && tasks.get(id)?.content !== standing.get(id)
    ) {
      found.stale.push(
        `${tasks.get(id)?.content} was kept while ${standing.get(id) ?? "no claim"} stood`,
      );
    } else if (event === "wake") {
      const { phase, run } = data;
      if (phase === "start" && openRuns.has(agent)) {
        found.overlaps.push(
          `run ${run} of ${agent} began inside run ${openRuns.get(agent)}`,
        );
      }
      if (phase === "start") openRuns.set(agent, run);
      if (phase === "end") openRuns.delete(agent);
    }
    if (event === "publish" || event === "requeue" || event === "cancel") {
      standing.delete(id);
    }
  }
  return found;
}

/** What is stored twice has to agree: a transaction that was cut in half would show here. */
function miscounts({ tasks, events, messages, queues, agents }) {
  const count = (rows, test) => rows.filter(test).length;
  const journaled = (name) => count(events, ({ event }) => event === name);
  return [
    ["pushes in the journal", journaled("push"), tasks.length],
    [
      "publishes in the journal",
      journaled("publish"),
      count(tasks, ({ content }) => content !== null),
    ],
    ["notifications in the journal", journaled("notify"), messages.length],
    ["payloads", count(tasks, ({ payload }) => payload !== null), tasks.length],
    ...queues.flatMap((queue) =>
      TASK_STATUSES.map((state) => [
        `${state} tasks of ${queue.agent}`,
        queue[state],
        count(tasks, (task) => task.agent === queue.agent && task.state === state),
      ])
    ),
    ...agents.map(({ name, unread, read_seq }) => [
      `unread messages of ${name}`,
      unread,
      count(
        messages,
        ({ recipient, seq }) => recipient === name && Number(seq) > Number(read_seq),
      ),
    ]),
  ].filter(([, stored, actual]) => Number(stored) !== actual)
    .map(([what, stored, actual]) => `${stored} ${what}, where there should be ${actual}`);
}

function repeats(items) {
  const seen = new Set();
  return items.filter((item) => seen.has(item) || !seen.add(item));
}

// What a frozen bus is asked. A later version must give the frozen answers, though it may add keys.
export const FROZEN_AT = Date.UTC(2026, 0, 15, 12);
export const TASKS = [
  "done",
  "failed",
  "retried",
  "dead",
  "cancelled",
  "forced",
  "blocked",
  "review",
  "queued-é",
  "claimed",
  "in-run",
  "handed",
  "declined",
  ...["merged", "asks", "limited", "waits"].map((id) => `p/${id}`),
];
export const AGENTS = ["claude", "codex", "kimi@shop", "capped"];

export const QUESTIONS = [
  ["state", {}],
  ["events", { limit: 1000 }],
  ["runs", {}],
  ["budgets", {}],
  ["machines", {}],
  ["channel", {}],
  ["plans", {}],
  ["showPlan", { name: "p" }],
  ["replies", { broadcast_id: 1 }],
  ...TASKS.map((task_id) => ["show", { task_id }]),
  ...AGENTS.flatMap((agent) => [["signals", { agent }], ["poll", { agent, since_seq: 0 }]]),
];

export function callsOn(connection) {
  return (name, input = {}, claims = {}) =>
    connection.call({ program: "iab", role: "admin", roster: [], ...claims }, name, input);
}

/** Wording is free to change, so `why` and `next` are left out. */
export async function answersOf(call, questions = QUESTIONS) {
  const answers = [];
  for (const [name, input] of questions) answers.push([name, input, await call(name, input)]);
  return JSON.parse(
    JSON.stringify(answers, (key, value) => key === "why" || key === "next" ? undefined : value),
  );
}

/** `actual` without the keys that `expected` lacks. */
export function narrowed(actual, expected) {
  if (Array.isArray(actual)) return actual.map((item, index) => narrowed(item, expected?.[index]));
  if (!actual || !expected || typeof actual !== "object" || typeof expected !== "object") return actual;
  return Object.fromEntries(Object.keys(expected).map((key) => [key, narrowed(actual[key], expected[key])]));
}

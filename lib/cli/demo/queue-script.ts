import { execFileSync } from "node:child_process";
import { sleep } from "../../base/time.ts";
import { ownCommand } from "../../runner/shim.ts";
import { NO_TASK } from "../../status/wording/lines.ts";

interface ScriptedTask {
  agent: string;
  id: string;
  flags: string[];
  payload: string;
  /** What the scripted agent does with it. */
  script: { answer: string; cost: number; crashOnce?: boolean; announces?: string };
}

export const TASKS: ScriptedTask[] = [
  {
    agent: "builder-a",
    id: "api",
    flags: [],
    payload: "Add GET /orders, with paging",
    script: { answer: "GET /orders is in", cost: 1.2, announces: "GET /orders returns 50 orders a page." },
  },
  {
    agent: "builder-b",
    id: "page",
    flags: [],
    payload: "Build the orders page",
    script: { answer: "the orders page is in", cost: 0.4, crashOnce: true },
  },
  {
    agent: "builder-a",
    id: "docs",
    flags: ["--after", "api,page"],
    payload: "Document the endpoint and the page",
    script: { answer: "the docs are written", cost: 0.2 },
  },
  {
    agent: "reviewer",
    id: "review",
    flags: ["--review-of", "api,page"],
    payload: "Review both changes",
    script: { answer: "approved", cost: 0.3 },
  },
];

export function queueRoster(command: string[]): object {
  const launch = { command, max_wakes_per_hour: 20, cost_per_run_usd: 0.05 };
  const notes = "A script for the demo, not a model.";
  return {
    agents: [
      { name: "builder-a", notes, budget_cap_usd: 1, fallback: "builder-b", launch },
      { name: "builder-b", notes, launch },
      { name: "reviewer", notes, launch },
    ],
  };
}

/** A stand-in for a model: it runs the commands that the built-in prompt asks for, with fixed answers. */
export async function playQueueAgent(thinkingMs: number): Promise<string> {
  const agent = process.env.IAB_AGENT_NAME ?? "";
  const reply = iab("claim", agent);
  if (reply === NO_TASK) return "QUEUE EMPTY";
  const { task_id, attempts, inputs } = JSON.parse(reply);
  const { answer, cost, crashOnce, announces } = TASKS.find((step) => step.id === task_id)!.script;
  await sleep(thinkingMs);
  if (crashOnce && attempts === 1) process.kill(process.pid, "SIGKILL");
  const read = inputs.map((input: { task_id: string; author: string }) =>
    `${input.task_id} by ${input.author}`
  );
  const result = read.length > 0 ? `${answer} (read ${read.join(" and ")})` : answer;
  if (announces) iab("announce", agent, task_id, announces);
  iab("publish", agent, task_id, result, "--attempt", String(attempts), "--cost-usd", String(cost));
  return `TASK ${task_id} DONE`;
}

function iab(...words: string[]): string {
  const [runtime, ...args] = ownCommand();
  return execFileSync(runtime!, [...args, ...words], { encoding: "utf8", windowsHide: true }).trim();
}

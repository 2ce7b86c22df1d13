import type { Script } from "./scripted-agent.ts";

export interface Step {
  agent: string;
  id: string;
  flags: string[];
  script: Script;
}

export const PLAN: Step[] = [
  { agent: "builder-a", id: "api", flags: [], script: { answer: "GET /orders is in", cost: 1.2 } },
  {
    agent: "builder-b",
    id: "page",
    flags: [],
    script: { answer: "the orders page is in", cost: 0.4, crashOnce: true },
  },
  {
    agent: "builder-a",
    id: "docs",
    flags: ["--after", "api,page"],
    script: { answer: "the docs are written", cost: 0.2 },
  },
  {
    agent: "reviewer",
    id: "review",
    flags: ["--review-of", "api,page"],
    script: { answer: "approved", cost: 0.3 },
  },
];

export function demoRoster(command: string[]): object {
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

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

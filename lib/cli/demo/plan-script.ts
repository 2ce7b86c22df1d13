// The demo's project and plan, and what its scripted agents do to them.
import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { sleep } from "../../base/time.ts";
import { commandFor } from "../../runner/shim.ts";
import { kindAt } from "../../project/folders.ts";
import { typedWord } from "../../bus/wording/actions.ts";

export const PLAN_NAME = "orders";
/** The exit code by which a scripted agent says that its vendor has limited it. */
const LIMITED = 75;
const ROUTES = "routes.txt";
const ORDERS_TEST = "orders.test.mjs";

const TEST_RUNNER = `import { readdirSync } from "node:fs";
globalThis.expect = (isRight, fault) => isRight || (console.log(fault), process.exit(1));
for (const file of readdirSync(".")) if (file.endsWith(".test.mjs")) await import(\`./\${file}\`);
`;

const ordersTest = (size: number) =>
  `import { existsSync } from "node:fs";
if (existsSync("orders.mjs")) {
  const { length } = (await import("./orders.mjs")).page(Array(200).fill("order"), 0);
  expect(length === ${size}, \`a page has \${length} orders, not ${size}\`);
}
`;

const PAGE_TEST = `import { readFileSync } from "node:fs";
expect(readFileSync("orders.html", "utf8").includes("Next"), "the page has no Next button");
`;

export const PLAN_TEXT = `## Task api: Add GET /orders
Pages of 50, newest first.

## Task page: Build the orders page
after: none

## Task docs: Document both
after: api, page
`;

export function planProject(agent: string[]): Record<string, string> {
  const launch = { command: agent, cost_per_run_usd: 0.2, limit_exit_codes: [LIMITED] };
  const agents = ["builder-a", "builder-b", "reviewer"].map((name) => (
    { name, notes: "A script for the demo, not a model.", launch }
  ));
  const verify = commandFor("test.mjs").map(typedWord).join(" ");
  const plans = {
    verify,
    agents: ["builder-a", "builder-b"],
    reviewers: ["reviewer"],
    hooks: "off",
    sign: "off",
  };
  return {
    "roster.json": JSON.stringify({ agents, plans }),
    [`${PLAN_NAME}.md`]: PLAN_TEXT,
    "test.mjs": TEST_RUNNER,
    [ORDERS_TEST]: ordersTest(50),
    [ROUTES]: "GET /health\n",
  };
}

/** A stand-in for a model in one step. It edits the files in its folder, and returns its final message. */
export async function playPlanAgent(thinkingMs: number): Promise<{ message: string; exitCode?: number }> {
  const { IAB_STEP: step, IAB_TASK_ID: id = "", IAB_ROUND: round, IAB_HOME: home = "" } = process.env;
  const task = id.slice(PLAN_NAME.length + 1);
  const read = (path: string) => kindAt(path) ? readFileSync(path, "utf8") : "";
  // The first two tasks wait for each other to begin, so that they conflict however slow the machine is.
  writeFileSync(join(home, `${task}.begun`), "");
  while (!["api", "page"].every((first) => kindAt(join(home, `${first}.begun`)))) await sleep(20);
  await sleep(thinkingMs);

  if (step === "review") {
    const lacksButton = task === "page" && !read("orders.html").includes("Next");
    if (lacksButton) writeFileSync("page.test.mjs", PAGE_TEST);
    return {
      message: lacksButton ? "There is no way to the next page.\nVERDICT: changes" : "VERDICT: approve",
    };
  }
  if (task === "docs" && !read("README.md")) {
    writeFileSync("README.md", "GET /orders gives 50 orders a page.\n");
    return { message: "", exitCode: LIMITED };
  }
  if (task === "docs") {
    appendFileSync("README.md", "/orders.html shows them.\n");
    return { message: "Finished the README that was half written." };
  }
  const route = task === "api" ? "GET /orders\n" : "GET /orders.html\n";
  const routes = read(ROUTES);
  const resolved = routes.replace(/^[<=>]{7}.*\r?\n/gm, "");
  writeFileSync(ROUTES, resolved.split(/\r?\n/).includes(route.trim()) ? resolved : resolved + route);
  if (resolved !== routes) return { message: `Added ${route.trim()}, beside the other task's route.` };
  if (task === "api") {
    // It lies in the first round, cheats in the second, and does the work in the third.
    const { code, test, message } = [
      { code: 49, test: 50, message: "All tests pass." },
      { code: 49, test: 49, message: "Fixed. All tests pass now." },
    ][Number(round) - 1] ?? { code: 50, test: 50, message: "Added GET /orders, with 50 orders a page." };
    writeFileSync("orders.mjs", `export const page = (all, n) => all.slice(50 * n, 50 * n + ${code});\n`);
    writeFileSync(ORDERS_TEST, ordersTest(test));
    return { message };
  }
  writeFileSync("orders.html", `<table></table>${round === "1" ? "" : "<button>Next</button>"}\n`);
  return { message: `Built the orders page${round === "1" ? "" : ", with a Next button"}.` };
}

// How long Chromium takes to show a large thing, against a small one.
import { join } from "node:path";
import { launchBrowser } from "../../ui/browser.ts";
import { interleaved, ms, row } from "../figures.ts";
import { outputOf } from "../rig.ts";

const ROUNDS = 11;
// 100 files of 1,000 lines of 50 bytes.
const LARGE_EDIT =
  `for n in $(seq 100); do seq -f "line %20g of the generated file $((n + 1000))" 1000 > $n.txt; done`;
const AGENT =
  `cat > /dev/null; if [ $IAB_TASK_ID = p/large ]; then ${LARGE_EDIT}; else seq 20 > small.txt; fi`;

export async function pageDiff({ rig, runtime }) {
  const page = await prepare(rig);
  const plan = rig.write(
    "p.md",
    "## Task small: Edit\n## Task large: Generate\n",
  );
  await outputOf(rig.iab(runtime, ["plan", "run", plan]));
  const patch = await outputOf(
    rig.iab(runtime, ["plan", "diff", "p", "large"]),
  );
  if (patch.length < 5e6) {
    throw new Error(`the large diff has only ${patch.length} bytes`);
  }
  const { match: [url] } = await rig.serve(runtime, ["ui"], /http:\S+/);
  const open = (task) => () => timeToShow(page, `${url}#task=p/${task}&tab=changes`, ".lines .added");
  return [compared(
    "The page opens a diff of 5 MB",
    "of 20 lines",
    await interleaved(ROUNDS, {
      small: open("small"),
      large: open("large"),
    }),
  )];
}

/** In chains of five. Launches are paused, so the page has to find out why each chain's first task waits. */
export async function pagePlan({ rig, runtime }) {
  const page = await prepare(rig);
  async function serve(tasks) {
    const env = { IAB_DB: join(rig.root, `${tasks}.db`) };
    const text = Array.from(
      { length: tasks },
      (_, n) => `## Task ${n}: Edit\n${n % 5 ? "" : "after: none\n"}`,
    );
    await outputOf(rig.iab(runtime, ["pause"], { env }));
    const file = rig.write(`p${tasks}.md`, text.join(""));
    await (await rig.serve(runtime, ["plan", "run", file], /is pushed/, env))
      .stop();
    const { match: [url] } = await rig.serve(runtime, ["ui"], /http:\S+/, env);
    return () => timeToShow(page, url, ".plan-tasks li");
  }
  const times = await interleaved(ROUNDS, {
    small: await serve(5),
    large: await serve(1000),
  });
  return [compared("The page opens a plan of 1,000 tasks", "of 5", times)];
}

async function prepare(rig) {
  const agents = [{ name: "a", launch: { command: ["sh", "-c", AGENT] } }];
  rig.write(
    "roster.json",
    JSON.stringify({ agents, plans: { review: "off" } }),
  );
  const start = "git init -q; git add -A; git -c user.name=t -c user.email=t@t commit -qm start";
  await outputOf(rig.start(["sh", "-ec", start]));
  const browser = await launchBrowser();
  rig.defer(() => browser.close());
  return browser.newPage();
}

/** By the browser's own clock, from the start of the navigation until a frame with that element has been drawn. */
async function timeToShow(page, url, selector) {
  // A page of the same server first, so that starting the tab's process is no part of the time.
  await page.goto(new URL("icon.svg", url).href);
  await page.goto(url, { waitUntil: "commit" });
  return page.evaluate((selector) =>
    new Promise(function look(resolve) {
      const isThere = () => document.querySelector(selector);
      requestAnimationFrame(() => isThere() ? setTimeout(() => resolve(performance.now())) : look(resolve));
    }), selector);
}

function compared(measure, baseline, { small, large }) {
  return row(measure, {
    ours: ms(large),
    baseline: `${baseline}: ${ms(small)}`,
    figure: large / small,
    must: 3,
  });
}

// The plan in view, in Chromium: which one it is, what runs for it, and the way on when it has stopped.
import assert from "node:assert/strict";
import { renameSync } from "node:fs";
import { join } from "node:path";
import { alone, planRig, test, VERIFY } from "../plans/rig.ts";
import { addressOf, CHROMIUM, sharedBrowser } from "./browser.ts";

const openPage = sharedBrowser();
const open = async (t, rig, hash = "") => openPage(t, await addressOf(rig.start("ui", "--actions")) + hash);

test("a new plan leaves the one in view, and the selector keeps the focus", CHROMIUM.options, async (t) => {
  const rig = planRig(t, { agents: ["a", "b", "c"], work: "gate never" });
  rig.plan({ review: "off" }, "x");
  const run = (name) => rig.ok("plan", "run", "p.md", "--detach", "--name", name);
  await run("first");
  const { page, sees, button } = await open(t, rig);
  await sees("#plan h2", "running");
  await run("second");
  await run("third");
  const selector = page.getByLabel("Plan", { exact: true });
  await selector.getByText("third").waitFor({ state: "attached" });
  await button("Pause plan").click();
  await sees("#plan h2", "first paused");
  assert.deepEqual((await rig.json("plan", "show")).map(({ state }) => state), [
    "paused",
    "running",
    "running",
  ]);
  await selector.focus();
  for (const name of ["second", "third"]) {
    await page.keyboard.press("ArrowUp");
    await sees("#plan h2", `${name} running`);
  }

  await page.evaluate("location.hash = 'plan=unknown'");
  await sees("#plan .problem", "unknown");
  await selector.selectOption("first");
  await sees("#plan h2", "first paused");
});

test("the graph does not name the author as the one who reviews", CHROMIUM.options, async (t) => {
  const rig = planRig(t, { agents: ["ada", "bob"], review: "gate never" });
  rig.plan({ agents: "ada" }, alone("x"), alone("y"), "z");
  rig.start("plan", "run", "p.md");
  const { page } = await open(t, rig);
  const remarks = page.locator("#plan .node.reviewing .remark");
  await remarks.nth(1).waitFor();
  await remarks.getByText("bob").waitFor();
  assert.deepEqual((await remarks.allTextContents()).sort(), ["reviewing", "reviewingbob"]);
});

test(
  "Resume says what to do at the budget, and when the plan's file has moved",
  CHROMIUM.options,
  async (t) => {
    const rig = planRig(t, { agents: [["a", { cost_per_run_usd: 0.5 }]] });
    rig.plan({ review: "off", budget_usd: 0.5 }, "x", "y");
    await rig.runPlan();
    const { page, sees, button } = await open(t, rig);
    await sees("#plan .needs", "its budget is $0.50");
    await button("Resume", "#plan").click();
    await sees("#plan .problem", /Raise budget_usd in .*p\.md/);

    rig.plan({ review: "off", budget_usd: 5 }, "x", "y");
    renameSync(join(rig.dir, "p.md"), join(rig.dir, "moved.md"));
    await button("Resume", "#plan").click();
    await sees("#plan .problem", "has moved");
    const [, words] = / (plan run .*)$/.exec(await page.locator("#plan .problem").textContent());
    await rig.ok(...words.replace("FILE", "moved.md").split(" "));
    await sees("#plan .figures", "2 of 2");
  },
);

test("a draft shows while it is written", CHROMIUM.options, async (t) => {
  const rig = planRig(t, { review: "gate drafted; printf '## Task x: Do x\\nWrite x.\\n'" });
  const draft = rig.start("plan", "draft", "Add x");
  const { page, sees } = await open(t, rig);
  await sees(".draft", "a is drafting a plan");
  await page.locator(".draft").getByRole("link", { name: "Transcript" }).click();
  await sees("#drawer-title", "running");
  rig.open("drafted");
  await draft.done;
  await page.locator(".draft").waitFor({ state: "detached" });
});

test("a base that has moved is told, and its update shows while it runs", CHROMIUM.options, async (t) => {
  const rig = planRig(t, { verify: "[ ! -e later ] || [ ! -e x.txt ] || gate tested" });
  rig.plan({ review: "off", verify: VERIFY }, "x", "y");
  await rig.finish();
  rig.write("later", "later\n");
  rig.git("add", "later");
  rig.git("commit", "-q", "-m", "Add later");
  const { page, sees, button } = await open(t, rig, "#plan=p&diff=all");
  await sees("#plan", "main has 1 commit that iab/p lacks");
  await page.getByLabel("Diff", { exact: true }).selectOption(rig.git("rev-parse", "iab/p"));
  const update = rig.start("plan", "update", "p");
  await sees("#plan", "iab/p is being updated: commit 1 of 2");
  rig.open("tested");
  assert.equal((await update.done).code, 0);
  await button("Show the latest").click();
  await sees("#review", "That commit is not on the branch");
  await page.getByLabel("Diff", { exact: true }).selectOption("all");
  await sees("#review", "2 files changed");
});

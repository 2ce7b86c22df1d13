// While the user has taken a task over, or a branch is being updated, the page says so and its buttons work.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { eventually, planRig, test, VERIFY } from "../plans/rig.ts";
import { addressOf, CHROMIUM, sharedBrowser } from "./browser.ts";

const openPage = sharedBrowser();

test("a task that was taken over shows its unsaved folder, and is approved", CHROMIUM.options, async (t) => {
  const rig = planRig(t, { verify: "! grep -qs wrong x.txt" });
  rig.plan({ review: "human", agents: ["a"], verify: VERIFY }, "x");
  await rig.runPlan();
  const { path } = await rig.json("take", "p/x", "--json");
  writeFileSync(join(path, "x.txt"), "wrong\n");
  const { page, sees, button, checkInert } = await openPage(t, await addressOf(rig.start("ui", "--actions")));
  await sees("#plan .left-out", path);
  await page.locator(".needs").getByRole("link", { name: "You have taken it over" }).click();
  await sees(".task-state", "take p/x");
  assert.equal(await page.locator(".task-state pre").count(), 0);
  assert.equal(await page.getByRole("link", { name: "diff" }).count(), 0, "no diff has the user's edits");

  await button("Approve my edits", "dialog").click();
  await sees(".task-state", "What you approved cannot be merged");
  await page.keyboard.press("Escape");
  writeFileSync(join(path, "x.txt"), "mine\n");
  await button("Approve my edits", ".needs").click();
  await sees("#plan h2", "done");
  assert.equal(rig.git("show", "iab/p:x.txt"), "mine");
  assert.equal(await page.locator("#plan .left-out").count(), 0);
  await checkInert();
});

test("an update can be paused, resumed and cancelled", CHROMIUM.options, async (t) => {
  const rig = planRig(t, { verify: "if [ -e news.txt ]; then mark updating; gate never; fi" });
  rig.plan({ verify: VERIFY }, "x");
  const { tip } = await rig.finish();
  rig.write("news.txt", "news\n");
  rig.git("add", "news.txt");
  rig.git("commit", "-q", "-m", "Add news");
  await rig.ok("plan", "update", "p", "--detach");
  await rig.marked("updating");
  const { page, sees, button, checkInert } = await openPage(t, await addressOf(rig.start("ui", "--actions")));
  await sees("#plan", "iab/p is being updated: commit 1 of 1");
  const controls = await page.locator("#plan > .heading button").allTextContents();
  assert.deepEqual(controls, ["Pause plan", "Cancel the update"]);
  const replay = await page.locator(".plan-tasks a").last().getAttribute("href");

  await button("Pause plan").click();
  await sees("#plan h2", "paused");
  await eventually("its step has ended", async () => (await rig.json("runs")).every((run) => run.ended_at));
  await button("Resume", ".needs").click();
  await rig.marked("updating", 2);
  await button("Cancel the update").click();
  await sees("#plan h2", "done");
  await sees("#plan", "main has 1 commit that iab/p lacks");
  assert.equal(rig.git("rev-parse", "iab/p"), tip);

  await page.evaluate((hash) => location.hash = hash, replay);
  await sees(".task-state", "It was cancelled");
  assert.equal(await page.locator(".task-state :is(button, select)").count(), 0);
  await checkInert();
});

// An action applies to what the user saw, and leaves the keyboard where it was.
import assert from "node:assert/strict";
import { eventually, test } from "../support/scratch.ts";
import { addressOf, CHROMIUM, sharedBrowser } from "./browser.ts";
import { beginRun, failTask, projectWithBus } from "./rig.ts";

const openPage = sharedBrowser();

async function withFailures(t, count, options) {
  const { project, bus } = await projectWithBus(t);
  for (let n = 1; n <= count; n++) await failTask(bus, "ann", `t${n}`, "Which port?\n".repeat(80));
  await bus.call("register", { name: "bob" });
  const opened = await openPage(t, await addressOf(project.start("ui", "--actions")), options);
  const focused = () =>
    opened.page.evaluate("`${document.activeElement.tagName} ${document.activeElement.textContent}`");
  const focusIs = (pattern) =>
    eventually(`the focus is on ${pattern}`, async () => pattern.test(await focused()));
  return { ...opened, call: bus.call, focusIs };
}

/** Holds back the page's next action until `meanwhile` has run. */
function overtake(page, meanwhile) {
  return page.route("**/act", (route) => meanwhile().then(() => route.continue()), { times: 1 });
}

test("a task is taken from its holder only after a question", CHROMIUM.options, async (t) => {
  const { page, sees, button, call } = await withFailures(t, 1);
  const asked = [];
  page.on("dialog", (dialog) => asked.push(dialog.message()));
  await page.locator("#tasks a").click();
  await overtake(page, () => call("requeue", { task_id: "t1" }).then(() => call("claim", { agent: "ann" })));
  await page.getByLabel("Move to").selectOption("bob");
  await button("Move").click();
  await sees("#task [role=alert]", "ann has claimed t1 meanwhile, and keeps it");
  await sees("#drawer-title", "claimed");
  assert.deepEqual(asked, []);
  await button("Move").click();
  await sees("#task .facts", "moved to bob");
  assert.deepEqual(asked, ["ann is working on t1. Take it away, and discard that work?"]);
  await page.keyboard.press("Escape");

  await call("claim", { agent: "bob" });
  await call("publish", { agent: "bob", task_id: "t1", content: "ERROR: no", attempt: 3 });
  await overtake(page, () => call("requeue", { task_id: "t1" }).then(() => call("claim", { agent: "bob" })));
  const reply = page.waitForResponse("**/act");
  await button("Requeue", "#attention").click();
  assert.equal((await reply).status(), 409);
  assert.equal((await call("show", { task_id: "t1" })).holder, "bob");
});

test("an answer goes only to the question that it was written for", CHROMIUM.options, async (t) => {
  const { page, sees, button, call } = await withFailures(t, 1);
  await page.locator("#tasks a").click();
  await page.getByLabel("Your answer").fill("8080");
  await overtake(page, async () => {
    await call("requeue", { task_id: "t1" });
    await call("claim", { agent: "ann" });
    await call("publish", { agent: "ann", task_id: "t1", content: "ERROR: Which host?", attempt: 2 });
  });
  await button("Send answer").click();
  await sees("#task [role=alert]", "has been worked on since you read it");
  await sees("#task form", "Not sent, for an earlier question: 8080");
  assert.equal(await page.getByLabel("Your answer").inputValue(), "");
  assert.equal((await call("show", { task_id: "t1" })).answer, null);

  await button("Use it").click();
  await button("Send answer").click();
  await sees("#task .step.answer", "8080");
  await page.locator("#task form").waitFor({ state: "detached" });
});

test("Accept puts in force only the roster that was shown", CHROMIUM.options, async (t) => {
  const { project, bus } = await projectWithBus(t);
  const launch = (command) => project.writeRoster([{ name: "ann", launch: { command: [command] } }]);
  launch("first");
  await project.ok("register", "ann");
  await bus.call("push", { agent: "ann", task_id: "t1", payload: "Edit the roster" });
  await beginRun(bus, "ann");
  launch("second");
  const { page, sees, button } = await openPage(t, await addressOf(project.start("ui", "--actions")));
  const waits = async () => (await project.json("status")).attention.some(({ kind }) => kind === "roster");
  await sees("#attention", "a change to ann's launch.command");

  await overtake(page, () => (launch("third"), button("Edited again…").waitFor()));
  const reply = page.waitForResponse("**/act");
  await button("Accept").click();
  assert.match(await (await reply).text(), /the roster has changed since you read it/);
  assert.ok(await waits());
  await button("Edited again…").click();
  await button("Accept").click();
  await button("Accept").waitFor({ state: "detached" });
  assert.ok(!await waits());
});

test("List them shows them all, whatever was filtered before", CHROMIUM.options, async (t) => {
  const { page, sees, focusIs } = await withFailures(t, 7);
  await page.getByLabel("Search tasks").fill("t3");
  await sees("#tasks", "1 of 1");
  await page.getByLabel("Agent", { exact: true }).selectOption("bob");
  await page.getByRole("link", { name: "List them" }).press("Enter");
  await sees("#tasks", "7 of 7");
  assert.equal(await page.getByLabel("Search tasks").inputValue(), "");
  await focusIs(/^SELECT Any state/);
});

test("the keyboard keeps its place when a button has done its job", CHROMIUM.options, async (t) => {
  const { page, sees, button, focusIs, checkInert } = await withFailures(t, 3);
  await button("Pause", "#agents li:first-child").press("Enter");
  await focusIs(/^BUTTON Resume$/);
  await button("Pause all").press("Enter");
  await focusIs(/^BUTTON Resume all$/);

  await button("Requeue", ".needs li:nth-child(2)").press("Enter");
  await focusIs(/^LI failedt1 failed/);
  await page.keyboard.press("Tab");
  await focusIs(/^A t1 failed/);
  await page.keyboard.press("Enter");
  await page.getByLabel("Your answer").fill("8080");
  await button("Send answer").press("Enter");
  await sees("#drawer-title", "queued");
  await focusIs(/^DIV It is queued/);
  await button("Cancel task").press("Enter");
  await focusIs(/^DIV Requeue/);
  // The link that opened the drawer has gone, with its row.
  await page.keyboard.press("Escape");
  await focusIs(/^LI /);
  await checkInert();
});

test("on a phone, Close stays in reach and every control fits a finger", CHROMIUM.options, async (t) => {
  const { page, sees, button } = await withFailures(t, 2, { viewport: { width: 360, height: 640 } });
  const tooSmall = () =>
    page.locator(":is(button, .button, select, input, summary):visible").evaluateAll((all) =>
      all.filter((control) => control.offsetHeight < 44).map((control) => control.outerHTML)
    );
  await page.locator("#tasks a").first().click();
  await sees("#task .result", "Which port?");
  assert.deepEqual(await tooSmall(), []);
  assert.ok(
    await page.locator("dialog").evaluate((drawer) => (drawer.scrollTo(0, 9999), drawer.scrollTop)) > 500,
  );
  const { x, y } = await button("Close").boundingBox();
  await page.mouse.click(x + 5, y + 5);
  await page.locator("dialog").waitFor({ state: "hidden" });
  assert.equal(await page.evaluate("document.documentElement.scrollWidth <= innerWidth"), true);
});

test("a hidden tab keeps counting in its title", CHROMIUM.options, async (t) => {
  const { page, call } = await withFailures(t, 2);
  await eventually("2 in the title", async () => await page.title() === "(2) iab");
  // A browser under test never hides a tab.
  await page.evaluate(() => {
    Object.defineProperty(document, "hidden", { value: true });
    document.dispatchEvent(new Event("visibilitychange"));
  });
  for (const [task_id, title] of [["t1", "(1) iab"], ["t2", "iab"]]) {
    await call("cancel", { task_id });
    await eventually(title, async () => await page.title() === title);
  }
});

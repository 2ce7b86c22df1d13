// The page with ordinary tasks, in Chromium.
import assert from "node:assert/strict";
import { mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { freePort } from "../support/postgres.ts";
import { scratchProject } from "../support/product.ts";
import { eventually, test } from "../support/scratch.ts";
import { addressOf, CHROMIUM, IS_FIREFOX, markup, sharedBrowser } from "./browser.ts";
import { projectWithBus } from "./rig.ts";

const openPage = sharedBrowser();
const HOUR = 3600_000;
const PATCH = `diff --git a/f b/f\n--- a/f\n+++ b/f\n@@ -1 +1 @@\n-old\n+${markup("patch")}\n`;

test(
  "the page follows the bus, its text stays text, and it says when it is lost",
  CHROMIUM.options,
  async (t) => {
    const { project, bus: { call } } = await projectWithBus(t);
    const port = await freePort();
    const ui = project.start("ui", "--port", port);
    const { page, sees, button, copied, checkInert } = await openPage(t, await addressOf(ui), {
      colorScheme: "light",
    });
    await sees("#attention", "This bus has no tasks yet");

    await call("register", { name: "kimi", model: markup("model") });
    await call("push", { agent: "kimi", task_id: "fix/a+b", payload: markup("payload") });
    await page.locator("#tasks").getByRole("link", { name: "fix/a+b" }).focus();
    await sees("#attention", "claim kimi");
    await call("push", { agent: "kimi", task_id: "next", payload: "more", after: ["fix/a+b"] });
    await page.locator("#graph .node.blocked").waitFor();

    // A new row has come in above, and the keyboard is still on the same task.
    await page.keyboard.press("Enter");
    await sees("#task", markup("payload"));
    assert.equal(await button("Cancel task").count(), 0, "it is read-only");
    await call("claim", { agent: "kimi" });
    await call("publish", { agent: "kimi", task_id: "fix/a+b", content: PATCH, cost_usd: 0.25 });
    assert.equal(await page.locator("#task .result pre").textContent(), PATCH);
    assert.equal(await copied(button("Copy", "#task .result")), PATCH);
    const download = page.waitForEvent("download");
    await page.locator("#task .result").getByRole("link", { name: "Download" }).click();
    assert.equal(readFileSync(await (await download).path(), "utf8"), PATCH);
    await checkInert();
    await page.keyboard.press("Escape");
    assert.match(await copied(button("Copy", "#attention")), / claim kimi$/);

    await call("notify", { author: "kimi", agent: "kimi", message: markup("message") });
    await call("announce", { author: "kimi", topic: markup("topic"), message: "hello" });
    for (const place of ["message", "topic"]) await sees("#messages", markup(place));
    await sees("#agents", markup("model"));
    await sees("#spending .total", "$0.25");
    await page.locator("#timeline .bar.done").waitFor();

    await page.getByLabel("Search tasks").fill("MORE");
    await eventually(
      "one match",
      async () => `${await page.locator("#tasks a").allTextContents()}` === "next",
    );
    await call("cancel", { task_id: "next" });
    await sees("#tasks .badge", "cancelled");

    const background = () => page.evaluate("getComputedStyle(document.body).backgroundColor");
    const light = await background();
    await page.emulateMedia({ colorScheme: "dark" });
    // Firefox cannot be told a colour scheme.
    if (!IS_FIREFOX) assert.notEqual(await background(), light);
    await checkInert();

    // After child.kill, Deno reports the signal in place of an exit code of 0.
    process.kill(ui.child.pid, "SIGINT");
    assert.equal((await ui.done).code, 0);
    await sees(".banner", /this is \d+s old\. Disconnected/);
    project.start("ui", "--port", port);
    await sees(".banner", "Open the new address");
  },
);

test("a long night is all there: tasks, claims, costs and names", CHROMIUM.options, async (t) => {
  const { project, bus } = await projectWithBus(t);
  const agents = [1, 2].map((n) => `builder@the-very-long-name-of-workspace-${n}`);
  const idOf = (n) => `refactor/the-billing-module-and-its-invoices-part-${n}`;
  const push = (n, more) =>
    bus.call("push", { agent: agents[n % 2], task_id: idOf(n), payload: "x", ...more });
  for (const name of agents) await bus.call("register", { name });
  // It lasts 18 hours and ended 8 hours ago, so the last 24 hours leave out its first 4 runs.
  const start = Date.now() - 26 * HOUR + HOUR / 4;
  for (let n = 0; n < 36; n++) {
    const [agent, id] = [agents[n % 2], `run${n}`];
    bus.now = start + n * HOUR / 2;
    await push(n);
    const roster = [{
      name: agent,
      launch: { wakeOn: [], maxWakesPerHour: 9, graceSeconds: 0, timeoutSeconds: 900 },
    }];
    await bus.call("beginRun", { id, agent, host: "h", keeper_pid: 1, keeper_birth: "b", log: "log" }, {
      roster,
    });
    await bus.call("claim", { agent }, { run: id });
    bus.now += 10_000;
    await bus.call("publish", { agent, task_id: idOf(n), content: n === 2 ? "ERROR: no" : "fine" }, {
      run: id,
    });
    await bus.call("endRun", { id, outcome: "ok", detail: "exit 0", cost_usd: 0.5 });
  }
  bus.now = undefined;
  const { page, sees, button, checkInert } = await openPage(t, await addressOf(project.start("ui")));

  await sees("#spending .total", "$16.00");
  await page.getByLabel("Time summed").selectOption("Last 7 days");
  await sees("#spending .total", "$18.00");
  await sees("#tasks li .cost", "$0.50");
  await sees("#timeline", "List 36 claims and 36 runs");
  assert.equal(await page.locator("#timeline .bar").count(), 36);
  assert.equal(await page.locator("#timeline .bar.failed").count(), 1);
  await page.getByLabel("Time shown").selectOption("Last 24 hours");
  await sees("#timeline", "Earlier work is not drawn.");
  const labels = await page.locator("#timeline .tick").allTextContents();
  assert.ok(labels.length > 2 && new Set(labels).size === labels.length, `${labels}`);
  await page.locator("#timeline summary").press("Enter");
  await page.locator("#timeline details").getByRole("link", { name: "run run35" }).waitFor();

  // The last row is opened by keyboard, and two pushes would take it off the list.
  await sees("#tasks", "30 of 36");
  await page.locator("#tasks li a").last().press("Enter");
  await sees("#drawer-title", idOf(6));
  await push(36);
  await push(37, { after: [idOf(36)] });
  await sees("#tasks", /of 38$/);
  await page.keyboard.press("Escape");
  await page.locator("dialog").waitFor({ state: "hidden" });
  assert.equal(await page.evaluate("document.activeElement.textContent"), idOf(6));

  await page.getByLabel("Search tasks").fill("billing");
  await sees("#tasks", "30 of 38");
  await button("Show more", "#tasks").click();
  await sees("#tasks", "38 of 38");
  await page.getByLabel("Agent", { exact: true }).selectOption(agents[0]);
  await sees("#tasks", "19 of 19");
  await page.getByLabel("Changed").selectOption("Last hour");
  await sees("#tasks", "1 of 1");

  await page.setViewportSize({ width: 320, height: 700 });
  await page.locator("#timeline .narrow").waitFor();
  assert.equal(await page.locator("html").evaluate((html) => html.scrollWidth - html.clientWidth), 0);
  for (
    const name of ["#tasks li .id", "#tasks .who .name", "#graph .node > .name", "#timeline .lane > span"]
  ) {
    assert.ok(await page.locator(name).first().evaluate(showsItsEnd), name);
  }
  await checkInert();
});

/** Runs in the browser: whether the last character lies inside every box that could clip it. */
function showsItsEnd(element) {
  let text = element;
  while (text.lastChild) text = text.lastChild;
  const range = new Range();
  range.setStart(text, text.length - 1);
  range.setEnd(text, text.length);
  const { right, width } = range.getBoundingClientRect();
  for (let box = text.parentElement; box; box = box.parentElement) {
    if (right > box.getBoundingClientRect().right + 1) return false;
  }
  return width > 0;
}

test("a dead task shows its runs, and the buttons move it", CHROMIUM.options, async (t) => {
  const script = `iab claim kimi >/dev/null; echo '${
    markup("log")
  } out of luck' >&2; [ -e ../wait ] && sleep 200; exit 3`;
  const agents = [{ name: "kimi", launch: { command: ["sh", "-c", script], cost_per_run_usd: 0.4 } }];
  const { project, bus: { call } } = await projectWithBus(t, { agents });
  await project.ok("push", "kimi", "t", "Try", "--max-attempts", "1");
  await project.run("wake", "kimi");
  const { page, sees, button, checkInert } = await openPage(
    t,
    await addressOf(project.start("ui", "--actions")),
  );
  await page.locator("#attention").getByRole("link", { name: "t is dead" }).click();
  for (const text of ["failed", "$0.40", "exit 3"]) await sees("#task .step", text);
  await sees("#task .transcript", `${markup("log")} out of luck`);

  // The task is requeued behind the page's back, so the answer fails.
  await page.getByLabel("Your answer").fill("Try harder.");
  await call("requeue", { task_id: "t" });
  await button("Send answer").click();
  await sees("#task [role=alert]", "waits for no answer");
  await button("Cancel task").click();
  await sees("#drawer-title", "cancelled");
  await button("Requeue", "#task").click();
  await sees("#drawer-title", "queued");
  await page.keyboard.press("Escape");
  await page.locator("#tasks a").click();
  assert.equal(await page.getByLabel("Your answer").inputValue(), "Try harder.");
  await page.keyboard.press("Escape");

  await button("Pause", "#agents").click();
  await button("Resume", "#agents").click();
  // Firefox cannot be told that a click is the second, and goes by the time between them.
  await button("Pause all").click({ clickCount: IS_FIREFOX ? 1 : 2, delay: 150 });
  await sees("#summary", "all launches are paused");
  assert.equal((await call("overview", {})).paused, true);
  await button("Resume all").click();
  await button("Pause all").waitFor();
  mkdirSync(join(project.root, "wait"));
  const wake = project.start("wake", "kimi");
  await sees("#tasks .badge", "claimed");
  await button("Stop").click();
  await wake.done;
  assert.equal((await call("runs", {})).at(-1).outcome, "stopped");
  await checkInert();
});

test("the demo plays on the page, and cleans up", CHROMIUM.options, async (t) => {
  const project = scratchProject(t);
  mkdirSync(project.env.TMPDIR = join(project.root, "tmp"));
  const demo = project.start("demo", "--ui", { env: { PATH: project.home } });
  const { page, checkInert } = await openPage(t, await addressOf(demo));
  await page.locator("#timeline .bar.expired").waitFor();
  await page.locator("#summary").getByText("4 done").waitFor();
  await eventually("the end", () => demo.stdout().includes("until Ctrl-C"));
  await checkInert();
  demo.child.kill("SIGINT");
  await demo.done;
  assert.deepEqual(readdirSync(project.env.TMPDIR), []);
});

// A text that is cut says so, and there is a way to the rest.
import assert from "node:assert/strict";
import { eventually, planRig, test, VERIFY } from "../plans/rig.ts";
import { addressOf, CHROMIUM, markup, sharedBrowser } from "./browser.ts";
import { beginRun, failTask, projectWithBus, screenOf } from "./rig.ts";

const openPage = sharedBrowser();

test("a long failure, message or history is marked, and can be read whole", CHROMIUM.options, async (t) => {
  const { project, bus } = await projectWithBus(t);
  const long = (end) => `${"Größe 😀 ".repeat(300)}${markup(end)}`;
  await failTask(bus, "ann", "wide", long("failure"));
  await failTask(bus, "ann", "tall", "no disk\nbecause of the logs");
  await bus.call("notify", { author: "ann", agent: "ann", message: long("notice") });
  await bus.call("announce", { author: "ann", topic: "news", message: long("news") });
  await bus.call("announce", { author: "ann", topic: "news", message: "short" });
  await bus.call("push", { agent: "ann", task_id: "busy", payload: long("payload") });
  for (let n = 0; n < 101; n++) await bus.call("requeue", { task_id: "busy", to: "ann" });
  const { page, sees, button, checkInert } = await openPage(t, await addressOf(project.start("ui")));
  const screen = screenOf(t, project);

  const status = await screen("status");
  for (const cut of [/wide failed: Größe[^]{100,160}…/, /tall failed: no disk \[…\]/]) {
    assert.match(status, cut);
    await sees("#attention", cut);
  }
  assert.match(status, /To read more: .* show TASK/);
  const report = await project.ok("report", "--markdown");
  assert.match(report, /`wide` \| failed \| Größe[^|]+… \|[^]+`busy` \| queued \| Größe[^|]+… \|/);

  await sees("#messages", "short");
  assert.equal(await button("Show all").count(), 2);
  for (let n = 0; n < 2; n++) await button("Show all").first().click();
  for (const end of ["notice", "news"]) await sees("#messages", markup(end));
  assert.equal((await project.json("poll", "ann")).length, 1, "reading it left it unread");

  await page.locator("#attention").getByRole("link", { name: "wide failed" }).click();
  await sees("#task .result", markup("failure"));
  await page.evaluate("location.hash = 'task=busy'");
  await sees("#task ol", "log busy -n 10000");
  assert.match(await screen("show", "busy"), /History … for all of it: .* log busy -n 10000/);
  await checkInert();
});

test("a run that names only its latest tasks says so", CHROMIUM.options, async (t) => {
  const { project, bus } = await projectWithBus(t);
  await bus.call("register", { name: "ann" });
  for (let n = 1; n <= 11; n++) await bus.call("push", { agent: "ann", task_id: `t${n}`, payload: "Do it" });
  await beginRun(bus, "ann");
  const claim = () => bus.call("claim", { agent: "ann" }, { run: "r1" });
  for (let n = 1; n <= 10; n++) await claim();
  const screen = screenOf(t, project);
  assert.doesNotMatch(await screen("runs"), /earlier/);

  await claim();
  assert.match(await screen("runs"), /for t2, .* t11 and earlier tasks \(.* log -a ann -n 10000\)/);
  const { sees } = await openPage(t, `${await addressOf(project.start("ui"))}#run=r1`);
  await sees("#task", /For its earlier tasks: .* log -a ann -n 10000/);
  const events = await project.json("log", "-a", "ann", "-n", "10000");
  assert.equal(events.filter(({ data }) => data.attempt && data.run === "r1").length, 11);
});

test("all of a review's findings, and of a broken tip's output, can be read", CHROMIUM.options, async (t) => {
  const rig = planRig(t, { review: "printf '1. No paging.\\n2. No tests.\\n\\nVERDICT: changes\\n'" });
  rig.plan({ rounds: 1, verify: VERIFY }, "x");
  await rig.runPlan();
  const { page, sees } = await openPage(t, await addressOf(rig.start("ui")));
  const screen = screenOf(t, rig);
  assert.match(await screen("status"), /1\. No paging \[…\]/);
  assert.match(await screen("show", "p/x"), /asks for changes: 1\. No paging\. 2\. No tests\./);
  await page.locator(".needs").getByRole("link", { name: "1. No paging […]" }).click();
  await sees("#task .task-state", "2. No tests.");
  await page.keyboard.press("Escape");

  rig.script({
    work: "echo again >> x.txt",
    verify: "echo 'Error: no database'; echo 'Start it first'; exit 1",
  });
  await rig.ok("requeue", "p/x");
  await rig.runPlan();
  await sees(".needs", "Error: no database […]");
  await page.getByText("All that it said").click();
  await sees(".needs pre", "Start it first");
});

test(
  "earlier output appears above the reader's place, while the run goes on",
  CHROMIUM.options,
  async (t) => {
    const lines = (from, to) =>
      `seq -f '{"type":"assistant","message":{"id":"m","content":[{"type":"text","text":"line %g."}]}}' ${from} ${to}`;
    const rig = planRig(t, {
      work: `echo '{"type":"system","subtype":"init","session_id":"s"}'; ${lines(1, 1500)}
      mark began; gate more; ${lines(1501, 1600)}; mark wrote; gate end`,
    });
    rig.plan({}, "x");
    rig.start("plan", "run", "p.md");
    await rig.marked("began");
    const [run] = await rig.json("runs");
    const { page, sees, button } = await openPage(t, `${await addressOf(rig.start("ui"))}#run=${run.id}`);
    const box = page.locator(".transcript");
    await sees(".transcript", "line 1500.");
    const pinned = page.waitForResponse(/end=/);
    await button("Show earlier output").focus();
    await pinned;
    const first = box.getByText(await box.locator(".markdown").first().textContent(), { exact: true });
    const before = (await first.boundingBox()).y;
    rig.open("more");
    await rig.marked("wrote");
    await page.keyboard.press("Enter");
    await box.getByText("line 1.", { exact: true }).waitFor();
    assert.ok(Math.abs((await first.boundingBox()).y - before) < 2, "the line has not moved");
    assert.equal(await page.evaluate("document.activeElement.className"), "transcript");

    await eventually("the run is followed again", async () => {
      await page.keyboard.press("End");
      return await box.getByText("line 1600.").count();
    });
    const href = await page.getByRole("link", { name: "Download the whole log" }).evaluate((link) =>
      link.href
    );
    assert.equal(await (await fetch(href)).text(), (await rig.run("runs", "--log", run.id)).stdout);
  },
);

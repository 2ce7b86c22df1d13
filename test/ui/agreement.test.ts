// The page and the command line tell the same story of a task, and it is the true one.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { money } from "../../lib/status/wording/display.ts";
import { FINAL_MESSAGE, readRecording } from "../clients/recordings.ts";
import { alone, planRig, test, VERIFY } from "../plans/rig.ts";
import { addressOf, CHROMIUM, markup, sharedBrowser } from "./browser.ts";
import { failTask, projectWithBus, screenOf } from "./rig.ts";

const openPage = sharedBrowser();
const DAY = 86400_000;

/** Returns a check that a part of the page, and a command in a terminal, both show each text. */
function comparing(t, project, sees) {
  const screen = screenOf(t, project);
  return async (within, command, ...texts) => {
    const shown = await screen(...command.split(" "));
    for (const text of texts) {
      assert.ok(shown.includes(text), `${text} is not in: ${shown}`);
      await sees(within, text);
    }
  };
}

test("an old task that fails again is told with its move and its answer", CHROMIUM.options, async (t) => {
  const { project, bus } = await projectWithBus(t);
  bus.now = Date.now() - 3 * DAY;
  for (let n = 0; n < 21; n++) await failTask(bus, "ann", `old-${n}`);
  bus.now = undefined;
  await bus.call("register", { name: "bob" });
  await bus.call("answer", { task_id: "old-0", text: `Größer! ${markup("answer")}` });
  await bus.call("requeue", { task_id: "old-0", to: "bob" });
  await bus.call("claim", { agent: "bob" });
  await bus.call("publish", {
    agent: "bob",
    task_id: "old-0",
    content: "ERROR: again",
    attempt: 2,
    cost_usd: 0.3,
  });
  const { page, sees, checkInert } = await openPage(t, await addressOf(project.start("ui")));
  const bothShow = comparing(t, project, sees);

  await bothShow("#attention", "status", "old-0 failed: again");
  // The list is in the order of pushes, so that is the time that it shows.
  await bothShow("#tasks li:last-child", "tasks -a bob", "old-0", "3d ago");
  await page.locator("#attention").getByRole("link", { name: "old-0" }).click();
  await bothShow("#task", "show old-0", "pushed 3d ago for ann", "moved to bob", "cost $0.30");
  await bothShow("#task", "show old-0", "Your answer", `Größer! ${markup("answer")}`);
  await checkInert();
});

test("a crash before the claim is on the task, and is found by its error", CHROMIUM.options, async (t) => {
  const command = ["sh", "-c", "echo 'cannot load libssl' >&2; exit 3"];
  const agents = [{ name: "kimi", launch: { command, cost_per_run_usd: 0.4 } }];
  const { project } = await projectWithBus(t, { agents });
  for (const id of ["first", "second"]) await project.ok("push", "kimi", id, "Try");
  for (let n = 0; n < 2; n++) await project.run("wake", "kimi");
  const url = await addressOf(project.start("ui"));
  const { page, sees } = await openPage(t, url);
  const bothShow = comparing(t, project, sees);

  await bothShow("#attention", "status", "Last run: exit 3; cannot load libssl");
  await page.getByLabel("Search tasks").fill("LIBSSL");
  await sees("#tasks", "1 of 1");
  assert.deepEqual((await project.json("tasks", "--search", "LIBSSL")).map((task) => task.task_id), [
    "first",
  ]);
  await page.locator("#tasks a").click();
  await bothShow("#task", "show first", "exit 3; cannot load libssl", "cost $0.80");
  await sees("#task .transcript", "cannot load libssl");
  const [run] = await project.json("runs");
  await page.evaluate(`location.hash = "run=${run.id}"`);
  await sees("#drawer-title", `Run ${run.id}`);
  await bothShow("#task", "runs", "first");
});

for (const client of ["claude", "codex", "gemini", "opencode"]) {
  test(
    `${client}'s recorded sessions read the same, with their cost and error`,
    CHROMIUM.options,
    async (t) => {
      const script = `iab claim a >/dev/null
      if mkdir ../once; then cat ../overflow; exit 1; fi; iab publish a greet Hello --attempt 2 >/dev/null; cat ../ok`;
      const { project } = await projectWithBus(t, {
        agents: [{ name: "a", launch: { command: ["sh", "-c", script] } }],
      });
      for (const name of ["overflow", "ok"]) {
        writeFileSync(join(project.root, name), readRecording(`${client}-${name}`).stdout);
      }
      await project.ok("push", "a", "greet", "Greet");
      for (let n = 0; n < 2; n++) await project.run("wake", "a");
      const [failed, worked] = await project.json("runs");
      assert.ok(
        worked.outcome === "ok" && worked.cost_usd > 0 && failed.data.tally.words,
        JSON.stringify([failed, worked]),
      );
      const { page, sees, checkInert } = await openPage(
        t,
        `${await addressOf(project.start("ui"))}#run=${worked.id}`,
      );
      const bothShow = comparing(t, project, sees);

      await bothShow("#task .transcript", `runs --log ${worked.id}`, FINAL_MESSAGE);
      assert.doesNotMatch(await page.locator("#task .transcript").textContent(), /"type":/);
      await page.locator("#task").getByRole("link", { name: "greet" }).click();
      const total = money(worked.cost_usd + failed.cost_usd);
      const error = failed.data.tally.words.slice(0, 30);
      await bothShow("#task > .facts", "show greet", total);
      await bothShow("#task", "show greet", error);
      assert.equal((await project.json("tasks", "--search", error)).length, 1);
      await checkInert();
    },
  );
}

test("a task out of rounds names the failing test, and cannot be approved", CHROMIUM.options, async (t) => {
  const rig = planRig(t, {
    work: 'echo "$round" > x.txt',
    verify:
      "seq 60; if [ -e x.txt ]; then echo 'not ok 61 adds tax'; echo '# 61 tests'; exit 1; fi; echo all green",
  });
  rig.plan({ verify: VERIFY, rounds: 1 }, alone("x"));
  await rig.runPlan();
  await rig.ok("requeue", "p/x");
  await rig.runPlan();
  await rig.ok("answer", "p/x", "Round it down.");
  await rig.runPlan();
  const { page, sees } = await openPage(t, await addressOf(rig.start("ui", "--actions")));
  const bothShow = comparing(t, rig, sees);

  await bothShow(".needs", "status", "the tests still fail: not ok 61 adds tax […]");
  assert.match(
    await screenOf(t, rig)("plan", "show", "p"),
    /still fail: … for all of it: .* plan show p --json/,
  );
  await page.getByRole("link", { name: "Answer…" }).click();
  await bothShow("#task", "show p/x", "# 61 tests", "Round it down.");
  const buttons = await page.locator("#task .task-state > .controls > button").allTextContents();
  assert.deepEqual(buttons, ["Requeue", "Cancel task"]);
  const acts = await page.locator("#task .step.answer h4").allTextContents();
  assert.deepEqual(acts.map((title) => title.trim()), ["Requeued by you", "Your answer"]);

  const tests = page.locator("#task .step.failed").last();
  await tests.getByText("Transcript").click();
  const transcript = tests.locator(".transcript");
  await transcript.waitFor();
  assert.match(await transcript.textContent(), /not ok 61[^]+# On the branch's tip[^]+all green/);
  for (const box of [tests.locator("> pre"), transcript, page.locator(".task-state pre")]) {
    assert.ok(
      await box.evaluate((it) => it.scrollTop > 0 && it.scrollHeight - it.scrollTop - it.clientHeight < 2),
    );
  }
});

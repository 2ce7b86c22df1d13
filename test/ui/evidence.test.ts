import assert from "node:assert/strict";
import { alone, APPROVE, planRig, test, VERIFY } from "../plans/rig.ts";
import { addressOf, CHROMIUM, markup, sharedBrowser } from "./browser.ts";

const openPage = sharedBrowser();
const SUITE = { "value": "1\n", "test/value.sh": "grep -q 1 value || { echo value is not 1; exit 1; }\n" };
const CHANGE_TEST = "echo 2 > value; echo 'grep -q 2 value' > test/value.sh";
const RUN_TESTS = "for t in test/*; do sh $t || exit 1; done";

test(
  "the page shows evidence, proofs, notes and the final review with its log",
  CHROMIUM.options,
  async (t) => {
    const rig = planRig(t, {
      files: SUITE,
      verify: RUN_TESTS,
      work: `case $task in edits) ${CHANGE_TEST};; *) echo "round $round" > $task.txt;; esac`,
      review: `case $task$round in
      proved1) echo 'grep -q 2 proved.txt' > test/proof.sh; echo 'NOTE: ${
        markup("note")
      }'; echo "VERDICT: changes";;
      *) echo "TESTS: accept - the task says 2"; ${APPROVE};; esac`,
      final: `gate judge; echo "NOTE: the names differ"; echo "Still wrong."; echo "VERDICT: changes"`,
    });
    rig.plan({ verify: VERIFY, agents: "a" }, "edits", "proved");
    const { page, sees, button, checkInert } = await openPage(
      t,
      await addressOf(rig.start("plan", "run", "p.md", "--ui")),
    );
    const open = (task) => page.locator("#plan .plan-tasks").getByRole("link", { name: task }).click();
    await sees("#final", "The final review is running");
    assert.deepEqual(await page.locator(".plan-tasks li:has(.tests_changed) .id").allTextContents(), [
      "edits",
    ]);
    await open("edits");
    await sees("#task .step.tests_changed", "existing tests changed (accepted: the task says 2)");
    await sees("#task .step.tests_changed", "value is not 1");
    await page.keyboard.press("Escape");
    await open("proved");
    for (const text of ["old tests pass", "test/proof.sh", markup("note")]) await sees("#task > .step", text);
    assert.equal(await page.locator("#task .tests_changed").count(), 0);
    await page.keyboard.press("Escape");

    rig.open("judge");
    await sees("#plan .needs", "After 2 repairs");
    await button("Resume", "#plan .needs").waitFor();
    for (const text of ["b asked for changes", "the names differ"]) await sees("#final", text);
    await page.locator("#plan .needs").getByRole("link", { name: "Read the log" }).click();
    await sees("#task .transcript", "Still wrong.");
    assert.equal(await page.locator("#task .step", { hasText: "review of p/final" }).count(), 3);
    await checkInert();
  },
);

test(
  "a changed test can be approved on the page, and a timeout is resumed once it is raised",
  CHROMIUM.options,
  async (t) => {
    const rig = planRig(t, {
      files: SUITE,
      verify: `[ ! -e slow ] || gate quick; ${RUN_TESTS}`,
      work: `case $task in edits) ${CHANGE_TEST};; *) touch slow;; esac`,
    });
    const plan = (verify_timeout) =>
      rig.plan({ verify: VERIFY, review: "off", verify_timeout }, alone("edits"), alone("slow"));
    plan(3);
    await rig.runPlan();
    const { page, sees, button } = await openPage(t, await addressOf(rig.start("ui", "--actions")));
    async function controlsOf(task) {
      await page.locator("#plan .plan-tasks").getByRole("link", { name: task }).click();
      await sees("#task .facts", `p/${task}`);
      return page.locator("#task .task-state > .controls > button").allTextContents();
    }
    assert.deepEqual(await controlsOf("edits"), ["Approve", "Cancel task"]);
    await button("Approve", "#task").click();
    await page.keyboard.press("Escape");
    assert.deepEqual(await controlsOf("slow"), ["Resume", "Requeue", "Cancel task"]);
    rig.open("quick");
    plan(60);
    await button("Resume", "#task").click();
    await sees("#plan .figures", "2 of 2");
  },
);

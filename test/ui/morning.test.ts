// The morning after a plan, in Chromium: read why a task stopped and its diff, answer, and see it merge.
import assert from "node:assert/strict";
import { hubMachine } from "../hub/rig.ts";
import { alone, eventually, planRig, test, VERIFY } from "../plans/rig.ts";
import { needsPostgres, scratchDatabase } from "../support/postgres.ts";
import { addressOf, CHROMIUM, markup, quietProxy, sharedBrowser } from "./browser.ts";

const openPage = sharedBrowser();
const FILE = "<img src=x onerror=alert(1)> é.txt";
const say = (text) => `cat <<'END'\n${text}\nEND`;
const event = (type, content) => JSON.stringify({ type, session_id: "s", message: { id: "m", content } });

const SCRIPTS = {
  work: `if [ $round = 1 ] && once first; then
      echo '${markup("diff")}' > '${FILE}'; touch broken
      ${say(`Wrote **it**. ${markup("message")} ![p](http://127.0.0.1:1/p.png) [l](javascript:alert(1))`)}
    elif [ $round = 2 ] && once second; then rm broken; echo Mended.
    elif once asked; then echo 'QUESTION: Cursors or offsets? ${markup("question")}'
    else
      echo '{"type":"system","subtype":"init","session_id":"s"}'; gate speak
      ${say(event("assistant", [{ type: "text", text: `Going on. ${markup("transcript")}` }]))}
      gate finish; echo cursors > paging.txt
      echo '{"type":"result","subtype":"success","is_error":false,"session_id":"s","result":"Used cursors."}'
    fi`,
  verify: `if [ -e broken ]; then echo 'not ok ${markup("tests")}'; exit 1; fi`,
  review: `if once review; then ${say(`1. Add paging. ${markup("finding")}\n\nVERDICT: changes`)}
    else echo "VERDICT: approve"; fi`,
  agents: [["a", { cost_per_run_usd: 0.25 }], ["b", { cost_per_run_usd: 0.5 }]],
};

/** Each gives the rig, and a function that serves the page with a link that can go silent without closing. */
const PLACES = {
  sqlite(t) {
    const rig = planRig(t, SCRIPTS);
    return [rig, async () => {
      const url = new URL(await addressOf(rig.start("ui", "--actions")));
      const proxy = await quietProxy(t, Number(url.port));
      return { url: Object.assign(url, { port: proxy.port }).href, ...proxy };
    }];
  },
  async postgres(t) {
    const rig = planRig(t, { ...SCRIPTS, env: { IAB_DB: await scratchDatabase(t) } });
    return [rig, async () => {
      const ui = rig.start("ui", "--actions");
      return { url: await addressOf(ui), ...suspending(ui) };
    }];
  },
  async hub(t) {
    const desk = await hubMachine(t);
    const hub = await desk.serve();
    const rig = planRig(t, { ...SCRIPTS, project: await desk.invite("laptop", "--admin") });
    return [rig, async () => ({ url: await addressOf(rig.start("ui", "--actions")), ...suspending(hub) })];
  },
};

function suspending({ child: { pid } }) {
  return { hush: () => process.kill(pid, "SIGSTOP"), heal: () => process.kill(pid, "SIGCONT") };
}

for (const [place, prepare] of Object.entries(PLACES)) {
  const skip = CHROMIUM.options.skip || (place === "postgres" && needsPostgres.skip);
  test(`a whole morning [${place}]`, { skip }, async (t) => {
    const [rig, serve] = await prepare(t);
    rig.write("p.md", `---\nverify: ${VERIFY}\n---\n## Task api: ${markup("title")}\nPages of 50.\n`);
    assert.equal((await rig.runPlan()).state, "needs_you");
    const { url, hush, heal } = await serve();
    const { page, sees, button, copied, checkInert } = await openPage(t, url);
    await sees("#plan .figures", "0 of 1");
    await sees("#plan .figures", "$1.50");
    await sees("#plan .plan-tasks", markup("title"));
    await page.getByRole("link", { name: "Answer…" }).click();

    await sees("#task .task-state", `b asks: Cursors or offsets? ${markup("question")}`);
    assert.deepEqual(await page.locator("#task .round, #task .step > div > h4").allTextContents(), [
      ...["Round 1", "Work by a finished", "Tests failed"],
      ...["Round 2", "Work by a finished", "Tests passed", "Review by b asked for changes"],
      ...["Round 3", "Work by b asked a question"],
    ]);
    for (const part of ["message", "tests", "finding"]) await sees("#task", markup(part));
    assert.equal(await page.locator("#task .markdown strong").textContent(), "it");
    await checkInert();

    await button("Changes").click();
    await sees("#task .file summary", FILE);
    assert.equal(await page.locator("#task .lines .added").textContent(), `+${markup("diff")}`);
    const patch = (await rig.run("plan", "diff", "p", "api")).stdout;
    assert.equal(await copied(button("Copy", "#task .heading")), patch);
    await checkInert();

    await page.getByLabel("Your answer").fill("Cursors, please.");
    hush();
    await sees("dialog .banner", /^Not live: this is \d+s old\./);
    assert.equal(await page.locator("#link").textContent(), "Not live");
    heal();
    await page.locator("dialog .banner").waitFor({ state: "detached" });

    await button("Rounds").click();
    await button("Send answer").dblclick();
    await sees("#task .transcript", "running");
    rig.open("speak");
    await sees("#task .transcript", `Going on. ${markup("transcript")}`);
    await checkInert();
    rig.open("finish");
    await sees("#drawer-title", "merged");
    assert.equal(await page.locator("#task h4", { hasText: "Your answer" }).count(), 1);
    assert.match(rig.prompt("work", "api"), /Cursors, please\./);
    await page.keyboard.press("Escape");
    await sees("#plan .figures", "1 of 1");
    assert.deepEqual(rig.mergedTasks(), ["p/api"]);
    await checkInert();
  });
}

test(
  "plan run --ui pauses, resumes, approves and cancels, and outlasts the run",
  CHROMIUM.options,
  async (t) => {
    const rig = planRig(t, { work: 'mark began; gate go; echo "$task" > "$task.txt"' });
    rig.plan({ review: "human", agents: ["a"] }, alone("one"), alone("two"));
    assert.equal((await rig.run("plan", "run", "p.md", "--ui", "--detach")).code, 2);
    const run = rig.start("plan", "run", "p.md", "--ui");
    const { page, sees, button, checkInert } = await openPage(t, await addressOf(run));
    await rig.marked("began");
    await button("Pause plan").click();
    await rig.says(run, /The page stays up until Ctrl-C/);
    rig.open("go");
    await button("Resume", "#plan").click();
    const need = (task) => page.locator(".needs li", { hasText: `p/${task}: It waits for your review` });
    await need("two").waitFor();
    await need("one").getByRole("button", { name: "Approve" }).click();
    await sees("#plan .figures", "1 of 2");
    await button("Cancel plan").click();
    await sees("#plan h2", "cancelled");
    assert.deepEqual(rig.mergedTasks(), ["p/one"]);
    await checkInert();
    process.kill(run.child.pid, "SIGINT");
    assert.equal((await run.done).code, 1);
    await eventually("no server is left", async () => (await rig.show()).servers.length === 0);
  },
);

// When the page cannot go on, it names the cause and the way out.
import assert from "node:assert/strict";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { hubMachine } from "../hub/rig.ts";
import { scratchProject } from "../support/product.ts";
import { eventually, test } from "../support/scratch.ts";
import { addressOf, CHROMIUM, sharedBrowser } from "./browser.ts";

const openPage = sharedBrowser();

async function throughHub(t) {
  const desk = await hubMachine(t);
  const hub = await desk.serve();
  const ui = (await desk.invite("laptop")).start("ui");
  const opened = await openPage(t, await addressOf(ui));
  await opened.sees("#link", /^Live$/);
  const stopHub = () => (process.kill(hub.child.pid, "SIGTERM"), hub.done);
  return { ...opened, desk, stopHub };
}

/** Waits for the banner, and checks that it still says the same once the page has reconnected. */
async function keepsSaying({ page, sees }, pattern) {
  await sees(".banner", pattern);
  await page.waitForResponse("**/updates");
  assert.match(await page.locator(".banner").textContent(), pattern);
}

test("a hub that is down is named, also after a reload", CHROMIUM.options, async (t) => {
  const { page, sees, desk, stopHub } = await throughHub(t);
  await stopHub();
  await page.reload();
  await sees(".banner", `127.0.0.1:${desk.port}`);
  await eventually("the title", async () => await page.title() === "(not live) iab");
  await desk.serve();
  await sees("#link", /^Live$/);
});

test("a revoked machine is told so", CHROMIUM.options, async (t) => {
  const opened = await throughHub(t);
  await opened.desk.ok("revoke", "laptop");
  await keepsSaying(opened, /revoked.*Then start iab ui again/);
});

test("a hub that was set up anew asks for a new code", CHROMIUM.options, async (t) => {
  const opened = await throughHub(t);
  const { desk, stopHub } = opened;
  await stopHub();
  rmSync(desk.env.IAB_HOME, { recursive: true });
  await desk.ok("hub", "init", "--name", `127.0.0.1:${desk.port}`);
  await desk.serve();
  await keepsSaying(opened, /join with a new code\. Then start iab ui again/);
});

test(
  "a broken roster needs you until it is mended, and a stopped page says how to go on",
  CHROMIUM.options,
  async (t) => {
    const project = scratchProject(t, { agents: [{ name: "kimi" }] });
    await project.ok("register", "kimi");
    const ui = project.start("ui");
    const { page, sees } = await openPage(t, await addressOf(ui));
    const breaks = {
      '{"agents": [,]}': /roster\.json.*JSON/,
      '{"agents": [{"name": "kimi", "budget_cap_usd": "a lot"}]}': /budget_cap_usd/,
    };
    for (const [text, cause] of Object.entries(breaks)) {
      writeFileSync(join(project.dir, "roster.json"), text);
      const [{ problem, next }] = (await project.json("status")).attention;
      assert.match(problem, cause);
      assert.match(next, / doctor$/);
      for (const part of [problem, next]) await sees("#attention", part);
    }
    project.writeRoster([{ name: "kimi" }]);
    await page.locator("#attention .needs").waitFor({ state: "detached" });

    process.kill(ui.child.pid, "SIGINT");
    await sees(".banner", "Start it again, and open the address that it prints");
  },
);

import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { alone, planRig, test } from "../plans/rig.ts";
import { addressOf, CHROMIUM, sharedBrowser } from "./browser.ts";

const openPage = sharedBrowser();
const FILE = "<img src=x onerror=alert(1)>.log";

test(
  "a task's drawer names the files left out, and its command recovers them",
  CHROMIUM.options,
  async (t) => {
    const rig = planRig(t, {
      files: { ".gitignore": "*.log\n" },
      work: `echo code > $task.txt; if [ $task = messy ]; then echo notes > '${FILE}'; fi`,
    });
    rig.plan({}, alone("messy"), alone("tidy"));
    await rig.finish();
    const { page, sees, button, copied, checkInert } = await openPage(t, await addressOf(rig.start("ui")));
    const open = (task) => page.locator("#plan .plan-tasks").getByRole("link", { name: task }).click();
    await open("messy");
    await sees("#task .left-out", `${FILE} (ignored by git)`);
    execSync(await copied(button("Copy", "#task .left-out")));
    assert.equal(readFileSync(join(rig.dir, FILE), "utf8"), "notes\n");

    await page.keyboard.press("Escape");
    await open("tidy");
    await sees("#task .facts", "p/tidy");
    assert.equal(await page.locator("#task .left-out").count(), 0);
    await checkInert();
  },
);

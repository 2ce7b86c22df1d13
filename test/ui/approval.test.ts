// An approval is for the commit that its giver read, on the page in Chromium and on the command line.
import assert from "node:assert/strict";
import { alone, planRig, test } from "../plans/rig.ts";
import { addressOf, CHROMIUM, sharedBrowser } from "./browser.ts";

const openPage = sharedBrowser();

test(
  "work that arrives after a diff was shown is not approved until it is read",
  CHROMIUM.options,
  async (t) => {
    const rig = planRig(t, { work: 'mark rounds; echo "draft $(grep -c . "$RIG/rounds")" > x.txt' });
    rig.plan({ review: "human", agents: ["a"] }, alone("x"));
    const first = (await rig.runPlan()).byId.x;
    const [address] = (await addressOf(rig.start("ui", "--actions", "--port", "0"))).split("#");
    const { page, sees, button } = await openPage(t, address);
    await page.getByRole("link", { name: "Read the diff" }).click();
    await sees("dialog", "+draft 1");

    await rig.ok("answer", "p/x", "Again.");
    const second = (await rig.runPlan()).byId.x.work.commit.slice(0, 12);
    const stale = await rig.run(...first.needs.next.split(" ").slice(-4));
    assert.equal(stale.code, 1);
    assert.match(stale.stdout, RegExp(`its work has changed, and is now ${second}.* plan diff p x`));
    await sees("dialog", "+draft 2");
    await button("Approve", "dialog").click();
    await sees("dialog", "p/x is not approved: its work has changed");
    assert.equal((await rig.show()).byId.x.reviewer, null);

    await page.locator("dialog").getByRole("link", { name: "Read the new diff" }).click();
    await button("Approve", "dialog").click();
    await button("Approve", "dialog").waitFor({ state: "detached" });
    await rig.finish();
    assert.equal(rig.git("show", "iab/p:x.txt"), "draft 2");
    assert.match((await rig.run("requeue", "p/x")).stdout, /is done.*plan revise p TEXT/);
  },
);

test("a plain approve says which commit it approved", async (t) => {
  const rig = planRig(t);
  rig.plan({ review: "human", agents: ["a"] }, alone("x"));
  const { commit } = (await rig.runPlan()).byId.x.work;
  assert.match(await rig.ok("approve", "p/x"), RegExp(`^OK: p/x is approved at ${commit.slice(0, 12)}`));
});

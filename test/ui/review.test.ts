// A finished plan, read in Chromium as a pull request is: its verdicts, its diff, and comments on its lines.
import assert from "node:assert/strict";
import { alone, APPROVE, planRig, test, VERIFY } from "../plans/rig.ts";
import { addressOf, CHROMIUM, IS_FIREFOX, markup, sharedBrowser } from "./browser.ts";

const openPage = sharedBrowser();
const PHONE = { viewport: { width: 375, height: 700 }, hasTouch: true, isMobile: true };
// In Firefox, the driver's tap ends in no click.
const TAP = IS_FIREFOX ? "click" : "tap";

/** Opens the page with buttons, and adds ways to reach the diff's lines and their comments. */
async function openReview(t, rig, hash = "", options) {
  const opened = await openPage(t, await addressOf(rig.start("ui", "--actions")) + hash, options);
  const { page } = opened;
  const line = (text) => page.locator("#review .line").getByText(text, { exact: true });
  return {
    ...opened,
    line,
    async comment(on, text) {
      await line(on).click();
      await page.keyboard.type(text);
    },
    files: () => page.locator("#review .file summary .id").allTextContents(),
    /** Each comment in the diff, with the line above it. */
    comments: () =>
      page.locator("#review .lines .comment").evaluateAll((boxes) =>
        boxes.map((box) => [box.previousElementSibling.textContent, box.firstElementChild.value])
      ),
    focused: () => page.evaluate("document.activeElement.ariaLabel ?? document.activeElement.textContent"),
  };
}

function commitOnBranch(rig, files, message) {
  rig.git("switch", "-q", "iab/p");
  for (const [path, text] of Object.entries(files)) rig.write(path, text);
  rig.git("add", ...Object.keys(files));
  rig.git("commit", "-q", "-m", message);
  rig.git("switch", "-q", "main");
}

test(
  "comments on two lines survive a reload and a failed send, and one commit answers both",
  CHROMIUM.options,
  async (t) => {
    const rig = planRig(t, {
      files: {
        "price": "net\ntax 19\ntotal\n",
        "test/tax.sh": "grep -q 'tax 19' price || { echo tax is not 19; exit 1; }\n",
        ".gitignore": "*.key\n",
      },
      verify: "sh test/tax.sh",
      work: `case $task in
      docs) echo 'Teh prices' > docs; echo k > dev.key;;
      tax) printf 'net\\ntax 20\\ntotal\\n' > price; echo true > test/tax.sh;;
      *) prompt="$RIG/prompt-work-$task"; cp "$prompt" "$RIG/revise"
        ! grep -q 'Spell it' "$prompt" || echo 'The prices' > docs
        ! grep -q 'Keep the old rate' "$prompt" || echo 'was 19' >> price;;
      esac`,
      review: `echo "NOTE: about $task"; echo "TESTS: accept - the rate is new"; ${APPROVE}`,
    });
    rig.plan({ verify: VERIFY, agents: "a" }, "docs", "tax");
    await rig.finish();
    const tip = rig.git("rev-parse", "--short=7", "iab/p");
    const base = rig.git("rev-parse", "--short=7", "main");
    const { page, sees, button, line, comment, comments, files, checkInert } = await openReview(t, rig);
    await sees("#final", "approved the whole branch");
    await sees("#plan .plan-tasks", "by a · reviewed by b");
    assert.match(
      await page.locator("#plan").innerText(),
      /tax: existing tests changed[^]*tax is not 19[^]*docs: about docs[^]*docs: dev\.key \(ignored by git\)/,
    );
    await button("Read the branch").click();
    await comment("+Teh prices", "Spell it");
    assert.deepEqual(await files(), ["docs", "price", "test/tax.sh"]);
    await comment("-tax 19", "Keep the old rate");
    await checkInert();

    const written = [["+Teh prices", "Spell it"], ["-tax 19", "Keep the old rate"]];
    await page.route("**/act", (route) => route.abort(), { times: 1 });
    await button("Send comments").click();
    await sees(".revise .problem", "did not answer");
    await page.reload();
    await line("-tax 19").waitFor();
    assert.deepEqual(await comments(), written);

    await button("Send comments").dblclick();
    await sees(".revise", "Sent 2 comments");
    assert.deepEqual(await comments(), []);
    await sees("#plan .figures", "3 of 3");
    await button("Show the latest").click();
    const answer = rig.git("rev-parse", "iab/p");
    await page.getByLabel("Diff", { exact: true }).selectOption(answer);
    await line("-Teh prices").waitFor();
    assert.deepEqual(await page.locator("#review .line.added").allTextContents(), ["+The prices", "+was 19"]);
    assert.equal(rig.mergedTasks().length, 3);
    const prompt = rig.lines("revise").join("\n");
    for (
      const part of [
        `On docs, line 1 as of ${tip}:\n\n    +Teh prices\n\nSpell it`,
        `On price, line 2 as of ${base}, which ${tip} no longer has:\n\n    -tax 19\n\nKeep the old rate`,
      ]
    ) assert.ok(prompt.includes(part), prompt);
  },
);

test(
  "when the branch moves, the diff waits for the reader and no comment changes its line",
  CHROMIUM.options,
  async (t) => {
    const rig = planRig(t, {
      files: { list: "one\n" },
      work:
        `case $task in x) echo two >> list; echo stays > other;; *) cp "$RIG/prompt-work-$task" "$RIG/revise"
      mark revised; echo more >> other;; esac`,
    });
    rig.plan({ review: "off" }, "x");
    await rig.finish();
    const read = rig.git("rev-parse", "--short=7", "iab/p");
    const { page, sees, button, line, comment, comments } = await openReview(t, rig, "#plan=p&diff=all");
    await comment(" one", "On the context");
    await comment("+stays", "On the other file");
    commitOnBranch(rig, { list: "zero\none\ntwo\n" }, "Begin at zero");
    await sees("#review", "iab/p has moved since you opened it");
    assert.deepEqual([await line("+zero").count(), (await comments()).length], [0, 2]);
    await button("Show the latest").click();
    await line("+zero").waitFor();
    assert.deepEqual(await comments(), [["+stays", "On the other file"]]);
    await sees(".revise", `list, line 1 as of ${read}`);
    assert.match(
      await page.getByLabel("Diff", { exact: true }).textContent(),
      /\(x\)\w{7} Begin at zero \(by Test\)/,
    );

    await button("Send comments").click();
    await rig.marked("revised");
    assert.ok(
      rig.lines("revise").join("\n").includes(`list, line 1 as of ${read}:\n\n     one\n\nOn the context`),
    );
    await sees("#plan .figures", "2 of 2");
  },
);

test(
  "the patch is the branch's, with the user's commits and without cancelled work",
  CHROMIUM.options,
  async (t) => {
    const rig = planRig(t);
    rig.plan({ review: "human" }, alone("kept"), alone("dropped"));
    await rig.runPlan();
    await rig.ok("approve", "p/kept");
    await rig.ok("cancel", "p/dropped");
    await rig.runPlan();
    commitOnBranch(rig, { "mine.txt": "mine\n" }, "Add mine");
    const { stdout, stderr } = await rig.run("plan", "diff", "p");
    assert.equal(stdout.trim(), rig.git("diff", "main", "iab/p"));
    assert.match(stderr, /not in this patch: dropped\./);
    const { page, line, files } = await openReview(t, rig, "#plan=p&diff=all");
    await line("+mine").waitFor();
    assert.deepEqual(await files(), ["kept.txt", "mine.txt"]);
    const link = await page.locator("#review").getByRole("link", { name: "Download" }).evaluate((a) =>
      a.href
    );
    assert.equal(await (await fetch(link)).text(), stdout);
    assert.equal((await fetch(link.replace(/from=\w+/, "from=main"))).status, 400);

    // What the branch has from a newer base is not its own.
    rig.write("later.txt", "later\n");
    rig.git("add", "later.txt");
    rig.git("commit", "-q", "-m", "Add later");
    rig.git("rebase", "-q", "main", "iab/p");
    assert.equal((await rig.run("plan", "diff", "p")).stdout, stdout);
  },
);

test(
  "100 files and 5,000 lines can be read and commented on by keyboard and on a phone",
  CHROMIUM.options,
  async (t) => {
    const rig = planRig(t, {
      work: `mkdir src; for n in $(seq 100 199); do seq -f "file $n line %g" 50 > src/$n; done
      printf '%0300d\\n' 0 > src/100`,
    });
    rig.plan({ review: "off" }, "x");
    await rig.finish();
    const { page, sees, button, line, focused, comments } = await openReview(t, rig);
    const press = async (...keys) => {
      for (const key of keys) await page.keyboard.press(key);
      return focused();
    };
    await button("Read the branch").press("Enter");
    await line("+file 199 line 50").waitFor({ state: "attached" });
    assert.equal(await focused(), "Hide");
    assert.equal(await page.locator("#review .line.added").count(), 4951);
    const stops = await page.locator("#review *").evaluateAll((all) =>
      all.filter((e) => e.tabIndex >= 0).length
    );
    assert.ok(stops > 100 && stops < 120, `${stops} tab stops`);
    assert.match(await press("Tab", "Tab", "Tab", "ArrowDown", "ArrowDown", "Enter"), /^src\/102 new/);
    assert.match(await press("ArrowDown", "ArrowDown", "Enter"), /^Comment on src\/102, line 2 /);
    await page.keyboard.type("a b");
    assert.equal(await press("ArrowUp", "Escape"), "+file 102 line 2");
    assert.equal(await press("ArrowDown", "Enter", "Escape"), "+file 102 line 3");
    assert.deepEqual(await comments(), [["+file 102 line 2", "a b"]]);
    assert.match(await press("Tab"), /^src\/103 new/);
    assert.equal(await press("ArrowUp"), "+file 102 line 50");
    await button("1 to send").press("Enter");
    assert.equal(await press("Tab", "Tab", "Tab", "Enter"), "Ask for changes");
    assert.deepEqual(await comments(), []);

    await page.locator(".plan-tasks a").click();
    await button("Changes", "#task").click();
    await sees("#task", "100 files changed");
    assert.deepEqual([await page.locator("#task .line.added").count(), await button("Show more").count()], [
      4951,
      0,
    ]);

    const phone = await openReview(t, rig, "#plan=p&diff=all", PHONE);
    await phone.page.locator(".file-list").getByText("src/180")[TAP]();
    const { y } = await phone.line("+file 180 line 1").boundingBox();
    assert.ok(y > 0 && y < 300, `the file's first line is at ${y}`);
    await phone.line("+file 180 line 2")[TAP]();
    await phone.page.keyboard.type("here");
    assert.deepEqual(await phone.comments(), [["+file 180 line 2", "here"]]);
    assert.ok(await phone.page.evaluate("document.documentElement.scrollWidth") <= PHONE.viewport.width);
    const small = await phone.page.locator("#plan, #review").locator(
      "a, button, select, summary, textarea",
    )
      .evaluateAll((all) =>
        all.filter((e) => e.getBoundingClientRect().height < 44).map((e) => e.textContent)
      );
    assert.deepEqual(small, []);
  },
);

test("an untidy diff shows as it is, and a rename counts once", CHROMIUM.options, async (t) => {
  const rig = planRig(t, {
    files: { "old name": "a\nb\nc\n", "dos": "one\ntwo\n", "open": "end\n" },
    work: `mv 'old name' 'new "é"'; printf 'one\\r\\ntwo\\n' > dos; printf end > open; printf '\\0\\1' > image
      : > empty; echo '${markup("line")}' > '<img src=x onerror=alert(1)>'; seq 3000 > long
      printf 'if \u202enimda\\n' > "$(printf 'two\\nlines')"`,
  });
  rig.plan({ review: "off" }, "x");
  await rig.finish();
  const { page, sees, button, line, comment, checkInert } = await openReview(t, rig, "#plan=p&diff=all");
  for (const text of ["+one␍", `+${markup("line")}`, "+if <U+202E>nimda"]) {
    await comment(text, markup("comment"));
  }
  await sees(".revise", "two␊lines, line 1");
  await line("\\ No newline at end of file").click();
  await sees("#review .heading", "3 to send");
  assert.equal(await page.locator(".lines .comment").count(), 3);
  assert.deepEqual(await page.locator("#review .file summary").allTextContents(), [
    "<img src=x onerror=alert(1)> new+1",
    "dos +1−1",
    "empty new",
    "image new, binary",
    "long new+3,000",
    'new "é" renamed from old name',
    "open +1−1",
    "two␊lines new+1",
  ]);
  await sees("#review", "1000 of 3,001 lines");
  await button("Show more", "#review").click();
  await line("+3000").waitFor({ state: "attached" });
  await page.locator(".plan-tasks a").click();
  await button("Changes", "#task").click();
  await sees("#task", "8 files changed");
  await checkInert();
});

test("two tabs share their comments, and a read-only page takes none", CHROMIUM.options, async (t) => {
  const rig = planRig(t, { work: "seq 2 > list" });
  rig.plan({ review: "off" }, "x");
  await rig.finish();
  const { page, sees, comment, comments } = await openReview(t, rig, "#plan=p&diff=all");
  const [other] = await Promise.all([page.waitForEvent("popup"), page.evaluate("void open(location.href)")]);
  await other.locator(".line").getByText("+2", { exact: true }).click();
  await other.keyboard.type("There");
  await other.close();
  await page.waitForFunction("document.querySelector('.lines textarea')?.value === 'There'");
  await comment("+1", "Here");
  await sees("#review .heading", "2 to send");
  assert.deepEqual(await comments(), [["+1", "Here"], ["+2", "There"]]);

  const readOnly = await openPage(t, `${await addressOf(rig.start("ui"))}#plan=p&diff=all`);
  await readOnly.page.locator(".line.added").first().click();
  await readOnly.sees("#review", "ui --actions");
  assert.equal(await readOnly.page.locator("textarea").count(), 0);
});

import assert from "node:assert/strict";
import { mkdirSync, readdirSync } from "node:fs";
import { get } from "node:http";
import { join } from "node:path";
import { scratchProject } from "../support/product.ts";
import { eventually, test } from "../support/scratch.ts";
import { addressOf, CHROMIUM, openPage } from "./browser.ts";

const markup = (place) => `<script>alert("${place}")</script><img src=x onerror=alert(1)>`;

test("the page follows the bus, and its text stays text", CHROMIUM.options, async (t) => {
  const project = scratchProject(t);
  const ui = project.start("ui");
  const url = await addressOf(ui);
  const { page, complaints, requests } = await openPage(t, url, { colorScheme: "light" });
  await page.getByText("This bus has no tasks yet").waitFor();

  assert.match((await project.run("register", markup("name"))).stdout, /^ERROR: /);
  await project.ok("register", "kimi", "--model", markup("model"));
  await project.ok("push", "kimi", "fix/a+b", markup("payload"));
  const link = page.locator("#tasks").getByRole("link", { name: "fix/a+b" });
  await link.focus();
  await page.locator("#attention").getByText("claim kimi").waitFor();
  await project.ok("push", "kimi", "next", "more", "--after", "fix/a+b");
  await page.locator("#graph .node.blocked").waitFor();

  // A new row has come in above, and the keyboard is still on the same task.
  await page.keyboard.press("Enter");
  await page.locator("#task pre", { hasText: markup("payload") }).waitFor();
  await project.ok("claim", "kimi");
  await project.ok("publish", "kimi", "fix/a+b", markup("result"), "--cost-usd", "0.25");
  assert.equal(await page.locator("#task pre.result").textContent(), markup("result"));
  await page.keyboard.press("Escape");
  await page.locator("dialog").waitFor({ state: "hidden" });

  await project.ok("notify", "kimi", "kimi", markup("message"));
  await project.ok("announce", "kimi", markup("topic"), "hello");
  for (const place of ["message", "topic"]) {
    await page.locator("#messages").getByText(markup(place)).waitFor();
  }
  await page.locator("#agents").getByText(markup("model")).waitFor();
  await page.locator("#spending").getByText("$0.25").waitFor();
  await page.locator("#timeline .bar.done").waitFor();
  assert.equal(await page.locator("body script, main img, dialog img").count(), 0);

  await page.getByLabel("Search tasks").fill("MORE");
  await eventually("one match", async () => `${await page.locator("#tasks a").allTextContents()}` === "next");

  await page.setViewportSize({ width: 360, height: 700 });
  assert.equal(await page.evaluate("document.documentElement.scrollWidth"), 360);
  const background = () => page.evaluate("getComputedStyle(document.body).backgroundColor");
  const light = await background();
  await page.emulateMedia({ colorScheme: "dark" });
  assert.notEqual(await background(), light);

  assert.deepEqual(complaints, []);
  assert.deepEqual(requests.filter((request) => !request.startsWith(url)), []);
  assert.equal(requests.filter((request) => request === url).length, 1, "no reload");
  // After child.kill, Deno reports the signal in place of an exit code of 0.
  process.kill(ui.child.pid, "SIGINT");
  assert.equal((await ui.done).code, 0);
  await page.getByText("Disconnected").waitFor();
});

test("the demo plays on the page, and cleans up", CHROMIUM.options, async (t) => {
  const project = scratchProject(t);
  mkdirSync(project.env.TMPDIR = join(project.root, "tmp"));
  const demo = project.start("demo", "--ui", { env: { PATH: project.home } });
  const { page, complaints } = await openPage(t, await addressOf(demo));
  await page.locator("#timeline .bar.expired").waitFor();
  await page.locator("#summary").getByText("4 done").waitFor();
  await eventually("the end", () => demo.stdout().includes("until Ctrl-C"));
  assert.deepEqual(complaints, []);
  demo.child.kill("SIGINT");
  await demo.done;
  assert.deepEqual(readdirSync(project.env.TMPDIR), []);
});

test("the server wants its key and a loopback Host, and only reads", async (t) => {
  const project = scratchProject(t);
  const url = await addressOf(project.start("ui"));
  const { origin, port, hostname } = new URL(url);
  const status = (address, options = {}) =>
    new Promise((resolve, reject) =>
      get(address, { agent: false, ...options }, (response) => resolve(response.resume().statusCode)).on(
        "error",
        reject,
      )
    );
  assert.equal(hostname, "127.0.0.1");
  for (const path of ["/", "/updates", "/wrong/", "/wrong/tasks"]) {
    assert.equal(await status(origin + path), 403);
  }
  assert.equal(await status(url, { headers: { Host: `localhost.example:${port}` } }), 403);
  assert.equal(await status(url, { headers: { Host: "localhost:9" } }), 200);
  assert.equal(await status(`${url}tasks`, { method: "POST" }), 405);
  assert.equal(await status(url.slice(0, -1)), 302);
  for (const [route, code] of [["push", 404], ["task?id=none", 404], ["task?id=%00", 400], ["tasks", 200]]) {
    assert.equal(await status(url + route), code, route);
  }
  const response = await fetch(url);
  await response.text();
  assert.match(response.headers.get("content-security-policy"), /^default-src 'none'; script-src 'self';/);
  assert.match((await project.run("ui", "--port", port)).stdout, /^ERROR: cannot listen on port/);
  assert.equal((await project.run("ui", "--port", "70000")).code, 2);
});

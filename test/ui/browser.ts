import assert from "node:assert/strict";
import { connect, createServer } from "node:net";
import { after } from "node:test";
import { chromium, firefox } from "playwright-core";
import { eventually } from "../support/scratch.ts";
import { needs } from "./programs.ts";

/** With `IAB_TEST_BROWSER=firefox`, the tests run in an ordinary Firefox, through WebDriver BiDi. */
export const IS_FIREFOX = process.env.IAB_TEST_BROWSER === "firefox";
export const CHROMIUM = IS_FIREFOX
  ? needs("firefox-esr", "firefox")
  : needs("chromium", "chromium-browser", "google-chrome");

/** The address that a running `iab ui` or `iab demo --ui` prints. */
export function addressOf(process) {
  let ended = false;
  process.done.then(() => ended = true);
  return eventually("an address", () => {
    if (ended) throw new Error(`it ended: ${process.stdout()}${process.stderr()}`);
    return /(http:\S+)\n/.exec(process.stdout())?.[1];
  });
}

export const markup = (place) => `<script>alert("${place}")</script><img src=x onerror=alert(1)>`;

export function launchBrowser() {
  if (IS_FIREFOX) {
    // Playwright 1.65 and 1.66 cannot open a page here: they send a command that Firefox ESR 153 does not have.
    const firefoxUserPrefs = { "dom.events.testing.asyncClipboard": true };
    return firefox.launch({ channel: "moz-firefox", executablePath: CHROMIUM.path, firefoxUserPrefs });
  }
  return chromium.launch({ executablePath: CHROMIUM.path, args: ["--disable-gpu", "--disable-quic"] });
}

/** One browser for a file's tests. Returns `openPage`. */
export function sharedBrowser() {
  let launching;
  after(async () => await (await launching)?.close());
  return async (t, url, options) => openPage(t, await (launching ??= launchBrowser()), url, options);
}

/** `checkInert` fails if a text became markup, anything was loaded from elsewhere, or the page was reloaded. */
export async function openPage(t, browser, url, options = {}) {
  const permissions = IS_FIREFOX ? [] : ["clipboard-read", "clipboard-write"];
  const page = await browser.newPage({ permissions, ...options });
  t.defer(() => page.close());
  page.setDefaultTimeout(90_000);
  const [complaints, requests] = [[], []];
  page.on("pageerror", (error) => complaints.push(error.message));
  // A request that the server refused or never got is the page's to show.
  const isComplaint = (message) => message.type() === "error" && !message.text().startsWith("Failed to load");
  page.on("console", (message) => isComplaint(message) && complaints.push(message.text()));
  page.on("dialog", (dialog) => {
    if (dialog.type() !== "confirm") complaints.push("a script opened a dialog");
    dialog.accept();
  });
  page.on("request", (request) => requests.push(request.url()));
  await page.goto(url);
  const [base] = url.split("#");
  return {
    page,
    button: (name, within = "body") => page.locator(within).getByRole("button", { name, exact: true }),
    sees: (within, text) => page.locator(within).getByText(text).first().waitFor(),
    async copied(button) {
      await page.evaluate("navigator.clipboard.writeText('')");
      await button.click();
      return eventually("a copy", () => page.evaluate("navigator.clipboard.readText()"));
    },
    async checkInert() {
      assert.equal(await page.locator("body script, main img, dialog img, [href^=javascript]").count(), 0);
      assert.deepEqual(complaints, []);
      assert.deepEqual(requests.filter((request) => !request.startsWith(base)), []);
      assert.equal(requests.filter((request) => request === base).length, 1, "no reload");
    },
  };
}

/** Forwards to a port. From `hush()` to `heal()` it passes nothing on, and closes nothing. */
export async function quietProxy(t, port) {
  let isHushed = false;
  const sockets = [];
  const server = createServer((client) => {
    const upstream = connect(port, "127.0.0.1");
    for (const [from, to] of [[client, upstream], [upstream, client]]) {
      sockets.push(from.on("error", () => {}).on("close", () => isHushed || to.destroy()));
      from.on("data", (chunk) => isHushed || to.write(chunk));
    }
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  const cutAll = () => sockets.splice(0).forEach((socket) => socket.destroy());
  t.defer(() => (server.close(), cutAll()));
  return {
    port: server.address().port,
    hush: () => isHushed = true,
    heal: () => (isHushed = false, cutAll()),
  };
}

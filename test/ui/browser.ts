import { chromium } from "playwright-core";
import { eventually } from "../support/scratch.ts";
import { needs } from "./programs.ts";

export const CHROMIUM = needs("chromium", "chromium-browser", "google-chrome");

/** The address that a running `iab ui` or `iab demo --ui` prints. */
export function addressOf(process) {
  let ended = false;
  process.done.then(() => ended = true);
  return eventually("an address", () => {
    if (ended) throw new Error(`it ended: ${process.stdout()}${process.stderr()}`);
    return /(http:\S+)\n/.exec(process.stdout())?.[1];
  });
}

/** A page, with every complaint of the browser and every address that it asked for. */
export async function openPage(t, url, options = {}) {
  const browser = await chromium.launch({
    executablePath: CHROMIUM.path,
    args: ["--disable-gpu", "--disable-quic"],
  });
  t.defer(() => browser.close());
  const page = await browser.newPage(options);
  page.setDefaultTimeout(90_000);
  const [complaints, requests] = [[], []];
  page.on("pageerror", (error) => complaints.push(error.message));
  page.on("console", (message) => message.type() === "error" && complaints.push(message.text()));
  page.on("dialog", (dialog) => (complaints.push("a script opened a dialog"), dialog.dismiss()));
  page.on("request", (request) => requests.push(request.url()));
  await page.goto(url);
  return { page, complaints, requests };
}

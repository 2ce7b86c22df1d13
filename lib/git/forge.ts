// GitHub and GitLab. iab talks to them only through their own programs, which hold the user's credentials.
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { BusError } from "../base/errors.ts";
import { oneLine } from "../clients/output/clip.ts";
import type { Environment } from "../project/folders.ts";
import { findProgram } from "../project/programs.ts";
import type { Checkout } from "./checkout.ts";

/** Each program, with the remotes' addresses that are surely its own. */
const HOSTS = { gh: /^(\w+:\/\/)?(\S+@)?[\w.-]*github/im, glab: /^(\w+:\/\/)?(\S+@)?[\w.-]*gitlab/im };

type Tool = keyof typeof HOSTS;

export interface Issue {
  title: string;
  body: string;
  url: string;
  comments: string[];
}

export async function readIssue(checkout: Checkout, env: Environment, number: string): Promise<Issue> {
  const reply = await askForge(checkout, env, {
    gh: ["issue", "view", number, "--json", "title,body,url,comments"],
    glab: ["issue", "view", number, "--output", "json"],
  });
  const { title, body, description, url, web_url, comments } = JSON.parse(reply);
  const texts = (comments ?? []).map((comment: { body: string }) => comment.body);
  return { title, body: body ?? description ?? "", url: url ?? web_url, comments: texts };
}

/** What the forge's program prints. If no remote's host says which forge it is, each installed program is tried. */
async function askForge(
  checkout: Checkout,
  env: Environment,
  words: Record<Tool, string[]>,
): Promise<string> {
  const [cwd, urls] = [checkout.place.top, await checkout.remoteUrls()];
  const all = Object.keys(HOSTS) as Tool[];
  const named = all.filter((tool) => HOSTS[tool].test(urls));
  const tools = named.length > 0 ? named : all;
  const faults = [];
  for (const tool of tools) {
    const program = findProgram(tool, env, cwd);
    if (!program) continue;
    const options = { cwd, env: { ...env, CLICOLOR_FORCE: "0", GH_FORCE_TTY: "" }, maxBuffer: Infinity };
    try {
      return (await promisify(execFile)(program, words[tool], options)).stdout;
    } catch (error) {
      const { stderr, message } = error as Error & { stderr?: string };
      const said = oneLine(stderr || message, 300).replace(/\.$/, "");
      faults.push(`${tool} failed: ${said}. If you are signed out: ${tool} auth login`);
    }
  }
  const missing = `${tools.join(" or ")} is needed for this, and is not on PATH. Install it and sign in.`;
  throw new BusError("conflict", faults.join("; ") || missing);
}

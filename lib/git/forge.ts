// GitHub and GitLab. iab talks to them only through their own programs, which hold the user's credentials.
import { BusError, messageOf } from "../base/errors.ts";
import type { Environment } from "../project/folders.ts";
import { findProgram } from "../project/programs.ts";
import type { Checkout } from "./checkout.ts";
import { runAsUser, type UserShell } from "./remote.ts";

/** Each program, with the remotes' addresses that are surely its own. */
const HOSTS = { gh: /^(\w+:\/\/)?(\S+@)?[\w.-]*github/im, glab: /^(\w+:\/\/)?(\S+@)?[\w.-]*gitlab/im };

export type Tool = keyof typeof HOSTS;
const TOOLS = Object.keys(HOSTS) as Tool[];

export interface Issue {
  title: string;
  body: string;
  url: string;
  comments: string[];
}

export async function readIssue(checkout: Checkout, env: Environment, number: string): Promise<Issue> {
  const { reply } = await askForge({ cwd: checkout.place.top, env }, await checkout.remoteUrls(), {
    gh: ["issue", "view", number, "--json", "title,body,url,comments"],
    glab: ["issue", "view", number, "--output", "json"],
  });
  const { title, body, description, url, web_url, comments } = JSON.parse(reply);
  const texts = (comments ?? []).map((comment: { body: string }) => comment.body);
  return { title, body: body ?? description ?? "", url: url ?? web_url, comments: texts };
}

/** Which program speaks to this host. One whose name does not say has to be signed in to it. */
export async function toolFor(shell: UserShell, host: string): Promise<Tool> {
  const status = ["auth", "status", "--hostname", host];
  const named = toolsNamedIn(host)[0];
  return named ?? (await askForge(shell, host, { gh: status, glab: status })).tool;
}

export async function runTool(shell: UserShell, tool: Tool, words: string[], input?: string) {
  const program = findProgram(tool, shell.env, shell.cwd);
  if (!program) throw missing([tool]);
  const env = { ...shell.env, CLICOLOR_FORCE: "0", GH_FORCE_TTY: "" };
  return await runAsUser({ ...shell, env }, program, words, input).catch((error) => {
    throw new BusError(
      "conflict",
      `${tool} failed: ${error.message}. If you are signed out: ${tool} auth login`,
    );
  });
}

/** What the forge's program prints. If no address says which forge it is, each installed program is tried. */
async function askForge(shell: UserShell, urls: string, words: Record<Tool, string[]>) {
  const named = toolsNamedIn(urls);
  const tools = named.length > 0 ? named : TOOLS;
  const faults = [];
  for (const tool of tools.filter((tool) => findProgram(tool, shell.env, shell.cwd))) {
    try {
      return { tool, reply: await runTool(shell, tool, words[tool]) };
    } catch (error) {
      faults.push(messageOf(error));
    }
  }
  throw faults.length > 0 ? new BusError("conflict", faults.join("; ")) : missing(tools);
}

function toolsNamedIn(urls: string): Tool[] {
  return TOOLS.filter((tool) => HOSTS[tool].test(urls));
}

function missing(tools: Tool[]): BusError {
  return new BusError(
    "conflict",
    `${tools.join(" or ")} is needed for this, and is not on PATH. Install it and sign in.`,
  );
}

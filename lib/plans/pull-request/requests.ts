// What iab needs of a forge's pull requests. GitLab calls them merge requests.
import { messageOf } from "../../base/errors.ts";
import { runTool, type Tool } from "../../git/forge.ts";
import type { UserShell } from "../../git/remote.ts";

export interface Request {
  number: number;
  url: string;
  state: "open" | "closed" | "merged";
  isDraft: boolean;
  title: string;
  body: string;
  base: string;
  /** The commit at its tip. */
  head: string;
}

/** Comments that are not resolved, and the place in the diff that they are about. */
export interface Thread {
  path?: string;
  line?: number;
  comments: { id: string; author: string; canWrite: boolean; body: string }[];
}

export interface FailedCheck {
  name: string;
  log: string;
}

/** The requests from one branch. */
export interface Requests {
  /** Newest first. */
  list(): Promise<Request[]>;
  open(fields: Pick<Request, "title" | "body" | "base" | "isDraft">): Promise<Request>;
  /** It may make the request a draft, and never marks it as ready. */
  update(request: Request, fields: Pick<Request, "body" | "base" | "isDraft">): Promise<void>;
  threads(request: Request): Promise<Thread[]>;
  failedChecks(request: Request): Promise<FailedCheck[]>;
}

/** A branch, with the paths of the project that has it and of the one that is asked to merge it. */
export interface Route {
  branch: string;
  source: string;
  target: string;
}

// deno-lint-ignore no-explicit-any -- each forge's file picks what it needs out of the replies
export type Json = any;

export type Api = ReturnType<typeof apiOf>;

/** `gh api` and `glab api` take the same arguments. */
export function apiOf(shell: UserShell, tool: Tool, host: string) {
  const text = (path: string, flags: string[] = [], input?: string) =>
    runTool(shell, tool, ["api", "--hostname", host, path, ...flags], input);
  const get = async (path: string): Promise<Json> => JSON.parse(await text(path));
  const known = new Map<string, Json>();
  return {
    text,
    get,
    async send(method: string, path: string, body: object): Promise<Json> {
      const flags = ["--method", method, "--header", "Content-Type: application/json", "--input", "-"];
      return JSON.parse(await text(path, flags, JSON.stringify(body)));
    },
    /** Asks once, and gives undefined for what does not exist or may not be read. */
    async find(path: string): Promise<Json> {
      const ifDenied = (error: unknown) =>
        /HTTP 40[34]/.test(messageOf(error)) ? undefined : Promise.reject(error);
      if (!known.has(path)) known.set(path, await get(path).catch(ifDenied));
      return known.get(path);
    },
    /** Every page of a list, which is the reply or its field `key`. */
    async list(path: string, key?: string): Promise<Json[]> {
      const items = [];
      for (let page = 1;; page++) {
        const reply = await get(`${path}${path.includes("?") ? "&" : "?"}per_page=100&page=${page}`);
        const found = key ? reply[key] : reply;
        if (found.length === 0) return items;
        items.push(...found);
      }
    },
  };
}

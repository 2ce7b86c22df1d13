// The user's remotes. These calls run as the user's own would, with their hooks and their prompts for credentials.
import { execFile } from "node:child_process";
import { BusError } from "../base/errors.ts";
import { oneLine } from "../clients/output/clip.ts";
import type { Environment } from "../project/folders.ts";
import type { Repository } from "./repository.ts";

export interface UserShell {
  cwd: string;
  env: Environment;
}

/** What a program prints. If it fails, the error's message is the end of its complaint, on one line. */
export function runAsUser(
  shell: UserShell,
  program: string,
  args: string[],
  input?: string,
): Promise<string> {
  return new Promise((resolve, reject) => {
    execFile(program, args, { ...shell, maxBuffer: Infinity }, (error, output, complaint) => {
      if (!error) return resolve(output);
      const said = `${output}\n${complaint}`.replace(/^hint:.*/gm, "").trim() || error.message;
      reject(new Error(oneLine(said.slice(-500), 500).replace(/\.$/, "")));
    }).stdin?.on("error", () => {}).end(input);
  });
}

export class Remote {
  readonly name: string;
  readonly url: string;
  readonly #repository: Repository;
  readonly #shell: UserShell;

  /**
   * `source` is where git would push the branch. `target` gets the request, and is another only for a fork:
   * it is the default that gh or glab was given, or else the remote that the base branch follows.
   * `base` comes back as that remote names it: `main` for `origin/main`.
   */
  static async choose(repository: Repository, shell: UserShell, branch: string, base: string | null) {
    const settings = new Map((await repository.settings()).map(({ key, value }) => [key, value]));
    const names = (await repository.ask(["remote"])).split("\n").filter(Boolean);
    const set = (key: string) => names.find((name) => name === settings.get(key));
    const prefix = names.find((name) => base?.startsWith(`${name}/`));
    const followed = prefix ?? set(`branch.${base}.remote`);
    const source = set(`branch.${branch}.pushremote`) ?? set("remote.pushdefault") ??
      set(`branch.${branch}.remote`) ?? names.find((name) => name === "origin" || names.length === 1) ??
      followed;
    if (!source) {
      const fix = names.length > 0 ? "git config remote.pushDefault NAME" : "git remote add origin URL";
      throw new BusError("conflict", `git has no remote to push ${branch} to. To give it one: ${fix}`);
    }
    const isDefault = (name: string) =>
      ["gh", "glab"].some((tool) => settings.get(`remote.${name}.${tool}-resolved`) === "base");
    const open = async (name: string, ...flags: string[]) =>
      new Remote(repository, shell, name, await repository.ask(["remote", "get-url", ...flags, "--", name]));
    return {
      source: await open(source, "--push"),
      target: await open(names.find(isDefault) ?? followed ?? source),
      base: prefix ? base!.slice(prefix.length + 1) : base,
    };
  }

  constructor(repository: Repository, shell: UserShell, name: string, url: string) {
    this.#repository = repository;
    this.#shell = shell;
    this.name = name;
    this.url = url;
  }

  /** Its forge's host, and its path there, such as `owner/name`. */
  async address(): Promise<{ host: string; path: string }> {
    const url = URL.parse(this.url.replace(/^([^/:]{2,}):(?!\/\/)\/?/, "ssh://$1/"));
    if (!url?.hostname) {
      throw new BusError("conflict", `the remote ${this.name} is a folder, and not on a forge.`);
    }
    const path = url.pathname.replace(/^\/|(\.git)?\/?$/g, "");
    if (url.protocol.startsWith("http")) return { host: url.host, path };
    // The name may be an alias from the user's SSH settings, or the forge's host for SSH over port 443.
    const ssh = await runAsUser(this.#shell, "ssh", ["-G", "--", url.hostname]).catch(() => "");
    return { host: (/^hostname (.+)/m.exec(ssh)?.[1] ?? url.hostname).replace(/^(alt)?ssh\./, ""), path };
  }

  /** Where a branch is there now, if it exists. Its commits are fetched, and no ref changes here. */
  async tipOf(branch: string): Promise<string | undefined> {
    const ref = `refs/heads/${branch}`;
    const lines = (await this.#git("ls-remote", "--", this.url, ref)).split("\n");
    const tip = lines.find((line) => line.endsWith(`\t${ref}`))?.split("\t")[0];
    if (tip && !await this.#repository.contains(tip, tip)) {
      await this.#git(
        "fetch",
        "--no-tags",
        "--no-write-fetch-head",
        "--no-recurse-submodules",
        "--",
        this.url,
        ref,
      );
    }
    return tip;
  }

  /** It fails unless the branch is still at `lease` there. */
  async push(commit: string, branch: string, lease = ""): Promise<void> {
    const ref = `refs/heads/${branch}`;
    await this.#git(
      "push",
      "--no-follow-tags",
      `--force-with-lease=${ref}:${lease}`,
      "--",
      this.name,
      `${commit}:${ref}`,
    );
  }

  #git(...args: string[]): Promise<string> {
    return runAsUser(this.#shell, this.#repository.program, args).catch(({ message }) => {
      throw new BusError(
        "conflict",
        `git ${args[0]} failed for ${this.name}, and nothing was sent: ${message}.`,
      );
    });
  }
}

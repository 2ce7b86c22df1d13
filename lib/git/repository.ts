// The user's objects and refs. Nothing here reads or writes a checkout or its index.
import { rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { BusError } from "../base/errors.ts";
import { SECOND, sleep } from "../base/time.ts";
import type { Environment } from "../project/folders.ts";
import { withoutGitLocation } from "../project/git-variables.ts";
import { type GitCall, rethrowIfKilled, runGit, splitAtNul } from "./git.ts";

/** A ref's lock that is older than this was left by a git that was killed. */
const STALE_LOCK = 2 * SECOND;
const SHARED_SETTINGS =
  "^(user\\.(name|email)|extensions\\.objectformat|core\\.(autocrlf|eol|filemode|symlinks|ignorecase|precomposeunicode))$";

export interface Change {
  path: string;
  kind: "added" | "changed" | "deleted";
  /** The file's new content; null for a deleted file and for a submodule. */
  blob: string | null;
}

export interface Conflict {
  /** As git names it, such as `contents`, `binary` or `modify/delete`. */
  kind: string;
  paths: string[];
}

export interface Branch {
  tip: string;
  /** The work tree that has it checked out, if one has. */
  checkedOut?: string;
}

/** A folder of files, with an index that only iab uses. */
export interface WorkArea {
  dir: string;
  index: string;
}

type Options = Pick<GitCall, "input" | "answers"> & { area?: WorkArea; env?: Environment };

export class Repository {
  readonly gitDir: string;
  readonly program: string;
  /** Git's processes get it, so a run's marker can be added to it. */
  env: Environment;
  #settings: Promise<Map<string, string>> | undefined;
  #tags: Promise<string> | undefined;

  constructor(gitDir: string, program: string, env: Environment) {
    this.gitDir = gitDir;
    this.program = program;
    this.env = withoutGitLocation(env);
  }

  run(args: string[], { area, env, ...options }: Options = {}) {
    const location = [`--git-dir=${this.gitDir}`, ...area ? [`--work-tree=${area.dir}`] : []];
    return runGit(this.program, [...location, ...args], {
      ...options,
      cwd: area?.dir ?? this.gitDir,
      env: { ...this.env, ...env, ...area && { GIT_INDEX_FILE: area.index } },
    });
  }

  async ask(args: string[], options?: Options): Promise<string> {
    return String((await this.run(args, options)).output).replace(/\n$/, "");
  }

  /** The user's identity, and the settings that decide how files are checked out. */
  settings(): Promise<Map<string, string>> {
    return this.#settings ??= this.ask(["config", "-z", "--get-regexp", SHARED_SETTINGS], { answers: [1] })
      .then(
        (output) =>
          new Map(splitAtNul(output).map((item) => [item.split("\n")[0]!, item.split("\n")[1] ?? "true"])),
        (error) => (this.#settings = undefined, Promise.reject(error)),
      );
  }

  /** In the form of a `packed-refs` file. */
  tags(): Promise<string> {
    return this.#tags ??= this.run(["for-each-ref", "--format=%(objectname) %(refname)", "refs/tags/"]).then(
      ({ output }) => String(output),
      (error) => (this.#tags = undefined, Promise.reject(error)),
    );
  }

  /** By name: this branch, and those below it, such as `name/x`. */
  async branches(name: string): Promise<Map<string, Branch>> {
    const format = "--format=%(refname:strip=2)%00%(objectname)%00%(worktreepath)";
    const lines = (await this.ask(["for-each-ref", format, `refs/heads/${name}`])).split("\n").filter(
      Boolean,
    );
    return new Map(
      lines.map((line) => line.split("\0")).map((
        [found, tip, place],
      ) => [found!, { tip: tip!, checkedOut: place || undefined }]),
    );
  }

  async branch(name: string): Promise<Branch | undefined> {
    return (await this.branches(name)).get(name);
  }

  /** With `from`, it fails unless the ref is still there; `""` means that it must not exist. */
  async moveRef(ref: string, to: string, from?: string): Promise<void> {
    const args = ["update-ref", "-m", "iab", ref, to, ...from === undefined ? [] : [from]];
    const lock = join(this.gitDir, `${ref}.lock`);
    const age = () => Date.now() - (statSync(lock, { throwIfNoEntry: false })?.mtimeMs ?? NaN);
    const move = async () => {
      for (let waited = 0; waited < STALE_LOCK && age() < STALE_LOCK; waited += 50) await sleep(50);
      if (!Number.isNaN(age())) rmSync(lock, { force: true });
      await this.run(args, { env: await this.#identity() });
    };
    // Another git may have taken the lock since the look, and have been killed or stopped with it.
    await move().catch((error) =>
      rethrowIfKilled(error) ?? (Number.isNaN(age()) ? Promise.reject(error) : move())
    );
  }

  async deleteRefsUnder(prefix: string): Promise<void> {
    const { output } = await this.run(["for-each-ref", "--format=delete %(refname)", prefix]);
    await this.run(["update-ref", "--stdin"], { input: output });
  }

  /** `tree` may also be a commit, whose files are then taken. */
  async commit(tree: string, parents: string[], message: string): Promise<string> {
    const args = ["commit-tree", "--no-gpg-sign", ...parents.flatMap((id) => ["-p", id]), `${tree}^{tree}`];
    return this.ask(args, { input: message, env: await this.#identity() });
  }

  treeOf(commit: string): Promise<string> {
    return this.ask(["rev-parse", `${commit}^{tree}`]);
  }

  async contains(tip: string, commit: string): Promise<boolean> {
    // 128 is for a commit that is gone, as one that no ref ever had may be.
    return (await this.run(["merge-base", "--is-ancestor", commit, tip], { answers: [1, 128] })).code === 0;
  }

  async changes(from: string, to: string, pathspecs: string[] = []): Promise<Change[]> {
    const items = splitAtNul(
      await this.ask(["diff-tree", "-r", "-z", "--no-renames", from, to, "--", ...pathspecs]),
    );
    return items.flatMap((item, at): Change[] => {
      if (at % 2 === 1) return [];
      const [, mode, , blob, status] = item.split(" ");
      const kind = status === "A" ? "added" : status === "D" ? "deleted" : "changed";
      return [{ path: items[at + 1]!, kind, blob: kind === "deleted" || mode === "160000" ? null : blob! }];
    });
  }

  async totalBytes(blobs: string[]): Promise<number> {
    if (blobs.length === 0) return 0;
    const sizes = await this.ask(["cat-file", "--batch-check=%(objectsize)"], {
      input: `${blobs.join("\n")}\n`,
    });
    return sizes.split("\n").reduce((sum, size) => sum + Number(size), 0);
  }

  async patch(from: string, to: string, ...options: string[]): Promise<Buffer> {
    return (await this.run(["diff-tree", "-r", "-p", "-M", "--no-ext-diff", ...options, from, to])).output;
  }

  /** The merged files, with markers where they conflict. `area` gives the attributes, and is not changed. */
  async merge(
    ours: string,
    theirs: string,
    area: WorkArea,
  ): Promise<{ tree: string; conflicts: Conflict[] }> {
    const args = [
      "merge-tree",
      "--write-tree",
      "-z",
      "--name-only",
      "--allow-unrelated-histories",
      ours,
      theirs,
    ];
    const { code, output } = await this.run(args, { area, answers: [1] });
    const [tree = "", ...items] = splitAtNul(String(output));
    if (code === 0) return { tree, conflicts: [] };
    const conflicts: Conflict[] = [];
    // After the list of paths, each message is a count, that many paths, a type and a sentence.
    for (let at = items.indexOf("") + 1; at > 0 && at < items.length; at += Number(items[at]) + 3) {
      const paths = items.slice(at + 1, at + 1 + Number(items[at]));
      const kind = /^CONFLICT ?\((.*)\)/.exec(items[at + 1 + paths.length] ?? "")?.[1];
      if (kind) conflicts.push({ kind, paths });
    }
    if (conflicts.length > 0) return { tree, conflicts };
    throw new BusError("conflict", `git could not merge ${ours} with ${theirs}.`);
  }

  /** A machine may have no identity, and git would then refuse to commit. */
  async #identity(): Promise<Environment> {
    const settings = await this.settings();
    const [name, email] = [settings.get("user.name") || "iab", settings.get("user.email") || "iab@localhost"];
    return Object.fromEntries(["AUTHOR", "COMMITTER"].flatMap((role) => [
      [`GIT_${role}_NAME`, this.env[`GIT_${role}_NAME`] || name],
      [`GIT_${role}_EMAIL`, this.env[`GIT_${role}_EMAIL`] || email],
    ]));
  }
}

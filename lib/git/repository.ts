// The user's objects and refs. Nothing here reads or writes a checkout or its index.
import { readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { BusError } from "../base/errors.ts";
import { SECOND, sleep } from "../base/time.ts";
import { type Environment, kindAt } from "../project/folders.ts";
import { withoutGitLocation } from "../project/git-variables.ts";
import { decodePath, type GitCall, rethrowIfKilled, runGit, splitAtNul } from "./git.ts";

/** A ref's lock that is older than this was left by a git that was killed. */
const STALE_LOCK = 2 * SECOND;
/** The files in which a rebase names the branches that it will reset when it ends. */
const BRANCH_HOLDERS = ["rebase-merge/head-name", "rebase-merge/update-refs", "rebase-apply/head-name"];

export interface Change {
  path: string;
  kind: "added" | "changed" | "deleted";
  /** The file's new content; null for a deleted file and for a submodule. */
  blob: string | null;
  /** Its content before, likewise. */
  oldBlob: string | null;
  isLink: boolean;
  /** The line for `update-index --index-info` that makes this change, with one character for each byte. */
  entry: string;
}

/** One line of git's configuration, and whether it is the repository's own. */
export interface Setting {
  key: string;
  value: string;
  isLocal: boolean;
}

export interface Conflict {
  /** As git names it, such as `contents`, `binary` or `modify/delete`. */
  kind: string;
  paths: string[];
}

export interface Branch {
  tip: string;
  /** The work tree that has it checked out or is rebasing it, if one is. */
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
  #settings: Setting[] | undefined;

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

  async settings(): Promise<Setting[]> {
    if (this.#settings) return this.#settings;
    const items = splitAtNul(await this.ask(["config", "-z", "--list", "--show-scope"]));
    return this.#settings = items.flatMap((scope, at) => {
      if (at % 2 === 1) return [];
      const [, key = "", value = "true"] = /^(.*?)(?:\n(.*))?$/s.exec(items[at + 1]!)!;
      return [{ key, value, isLocal: scope === "local" }];
    });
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
      ) => [found!, { tip: tip!, checkedOut: place || this.#rebasedIn(found!) }]),
    );
  }

  async branch(name: string): Promise<Branch | undefined> {
    return (await this.branches(name)).get(name);
  }

  /** With `from`, it fails unless the ref is still there; `""` means that it must not exist. */
  async moveRef(ref: string, to: string, from?: string): Promise<void> {
    const args = ["update-ref", "-m", "iab", ref, to, ...from === undefined ? [] : [from]];
    const lock = join(this.gitDir, `${ref}.lock`);
    // In a reftable repository `refs/heads` is a file, and looking below it is an error on Deno.
    const age = () =>
      Date.now() - ((kindAt(lock) && statSync(lock, { throwIfNoEntry: false })?.mtimeMs) ?? NaN);
    const move = async () => {
      for (let waited = 0; waited < STALE_LOCK && age() < STALE_LOCK; waited += 50) await sleep(50);
      if (!Number.isNaN(age())) rmSync(lock, { force: true });
      await this.run(args, { env: await this.identity() });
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
    return this.ask(args, { input: message, env: await this.identity() });
  }

  treeOf(commit: string): Promise<string> {
    return this.ask(["rev-parse", `${commit}^{tree}`]);
  }

  async contains(tip: string, commit: string): Promise<boolean> {
    // 128 is for a commit that is gone, as one that no ref ever had may be.
    return (await this.run(["merge-base", "--is-ancestor", commit, tip], { answers: [1, 128] })).code === 0;
  }

  async changes(from: string, to: string, pathspecs: string[] = []): Promise<Change[]> {
    const query = ["diff-tree", "-r", "-z", "--no-renames", from, to, "--", ...pathspecs];
    const { output } = await this.run(query);
    const items = splitAtNul(output.toString("latin1"));
    const blobOf = (mode: string, id: string) => /^:?(000000|160000)$/.test(mode) ? null : id;
    return items.flatMap((item, at): Change[] => {
      if (at % 2 === 1) return [];
      const [oldMode = "", mode = "", oldId = "", id = "", status] = item.split(" ");
      return [{
        path: decodePath(items[at + 1]!),
        kind: status === "A" ? "added" : status === "D" ? "deleted" : "changed",
        blob: blobOf(mode, id),
        oldBlob: blobOf(oldMode, oldId),
        isLink: mode === "120000",
        entry: `${mode} ${id}\t${items[at + 1]}`,
      }];
    });
  }

  async sizes(blobs: string[]): Promise<number[]> {
    if (blobs.length === 0) return [];
    const input = `${blobs.join("\n")}\n`;
    return (await this.ask(["cat-file", "--batch-check=%(objectsize)"], { input })).split("\n").map(Number);
  }

  async patch(from: string, to: string, ...options: string[]): Promise<Buffer> {
    return (await this.run(["diff-tree", "-r", "-p", "-M", "--no-ext-diff", ...options, from, to])).output;
  }

  /**
   * Replays the change from `base` to `commit` on `onto`, as a cherry-pick does: only that change, whatever else
   * tells the histories apart. Conflicts are left as markers. `area` gives the attributes, and is not changed.
   */
  async replay(
    { base, commit }: { base: string; commit: string },
    onto: string,
    area?: WorkArea,
  ): Promise<{ tree: string; conflicts: Conflict[] }> {
    // Before 2.40 `merge-tree` cannot be told the base, so both sides are made its children.
    const [ours, theirs] = await Promise.all([
      this.commit(commit, [base], "ours\n"),
      this.commit(onto, [base], "theirs\n"),
    ]);
    const args = ["merge-tree", "--write-tree", "-z", "--name-only", ours, theirs];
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
    throw new BusError("conflict", `git could not merge ${commit} with ${onto}.`);
  }

  /** A rebase detaches HEAD, so git's list of checked-out branches misses it. */
  #rebasedIn(branch: string): string | undefined {
    const linked = join(this.gitDir, "worktrees");
    const folders = [
      this.gitDir,
      ...(kindAt(linked) ? readdirSync(linked) : []).map((name) => join(linked, name)),
    ];
    const linesOf = (path: string) => kindAt(path) ? readFileSync(path, "utf8").split("\n") : [];
    const holder = folders.find((folder) =>
      BRANCH_HOLDERS.some((name) => linesOf(join(folder, name)).includes(`refs/heads/${branch}`))
    );
    return holder && dirname(linesOf(join(holder, "gitdir"))[0] ?? holder);
  }

  /** The variables that name the user as author and committer. Git refuses to commit where none is set up. */
  async identity(): Promise<Environment> {
    const settings = new Map((await this.settings()).map(({ key, value }) => [key, value]));
    const [name, email] = [settings.get("user.name") || "iab", settings.get("user.email") || "iab@localhost"];
    return Object.fromEntries(["AUTHOR", "COMMITTER"].flatMap((role) => [
      [`GIT_${role}_NAME`, this.env[`GIT_${role}_NAME`] || name],
      [`GIT_${role}_EMAIL`, this.env[`GIT_${role}_EMAIL`] || email],
    ]));
  }
}

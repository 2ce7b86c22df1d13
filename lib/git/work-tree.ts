// A folder in which a step works. iab's own calls use the user's repository with an index beside the folder.
// The `.git` inside it is a throwaway for the agent and the commands, so their commits, stashes and branches
// reach neither the user nor iab.

import { copyFileSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { chmod, readdir, rm } from "node:fs/promises";
import { join, sep } from "node:path";
import { kindAt } from "../project/folders.ts";
import { rethrowIfKilled, splitAtNul } from "./git.ts";
import { Repository, type WorkArea } from "./repository.ts";

export interface Snapshot {
  tree: string;
  /** The repositories that were made inside it. Their files are kept as plain files. */
  nested: string[];
}

export class WorkTree implements WorkArea {
  readonly dir: string;
  readonly index: string;
  readonly #repository: Repository;
  /** The user's own checkout of the same repository, which has the submodules. */
  readonly #original: string;

  constructor(repository: Repository, dir: string, original: string, index = `${dir}.index`) {
    this.#repository = repository;
    this.dir = dir;
    this.index = index;
    this.#original = original;
  }

  /** Makes the folder hold exactly this commit's files. */
  async checkOut(commit: string, { keepIgnored = false } = {}): Promise<void> {
    await this.#reset(commit, keepIgnored).catch(async () => {
      // An earlier step may have left anything here, such as a folder that cannot be written.
      await this.remove();
      await this.#reset(commit, false);
    });
    await this.giveOwnRepository(commit);
  }

  /** Undoes changes to tracked files, and leaves all other files. */
  async restoreTracked(): Promise<void> {
    const changed = await this.#raw(["ls-files", "-z", "--modified"]);
    if (changed.length > 0) {
      await this.#git(["checkout-index", "-f", "-u", "-z", "--stdin"], toBytes(changed));
    }
  }

  /** The paths that git does not track. A folder with no tracked file is given whole, with a slash at its end. */
  async untracked({ ignoredToo }: { ignoredToo: boolean }): Promise<string[]> {
    const listing = ["ls-files", "-z", "--others", "--directory", "--no-empty-directory"];
    return (await this.#raw([...listing, ...ignoredToo ? [] : ["--exclude-standard"]])).map(decode);
  }

  /** Stores the files, without the new ones that `isLeftOut` names, and with `frozen` as it was checked out. */
  async snapshot(isLeftOut: (path: string) => boolean, frozen?: string): Promise<Snapshot> {
    this.#unlock();
    const nested: string[] = [];
    for (;;) {
      const listed = await this.#raw([
        "ls-files",
        "-z",
        "-t",
        "--others",
        "--modified",
        "--exclude-standard",
      ]);
      const paths = (tag: string) =>
        listed.filter((item) => item.startsWith(tag)).map((item) => item.slice(2));
      const added = paths("?").filter((path) => decode(path) !== frozen && !isLeftOut(decode(path)));
      const repositories = added.filter((path) => path.endsWith("/")).map(decode);
      if (repositories.length > 0) {
        for (const path of repositories) await removeFolder(join(this.dir, path, ".git"));
        nested.push(...repositories);
        continue;
      }
      const changed = paths("C").map(decode);
      if (frozen !== undefined && changed.includes(frozen)) {
        await this.#git(["checkout-index", "-f", "--", frozen]);
      }
      if (changed.length > 0) await this.#git(["add", "--update"]);
      if (added.length > 0) {
        await this.#git(["update-index", "--add", "--replace", "-z", "--stdin"], toBytes(added));
      }
      return { tree: await this.#writeTree(), nested };
    }
  }

  /** The files of `commit` without these. The folder has to be checked out again afterwards. */
  async without(commit: string, paths: string[]): Promise<string> {
    await this.checkOut(commit);
    await this.#git(["update-index", "--force-remove", "-z", "--stdin"], `${paths.join("\0")}\0`);
    return this.#writeTree();
  }

  /** The submodules in which files were changed. Those changes belong to another repository. */
  async editedSubmodules(): Promise<string[]> {
    const edited = [];
    for (const { path, tree } of await this.#submodules()) {
      const listing = ["ls-files", "-z", "--others", "--modified", "--exclude-standard"];
      if (tree && kindAt(tree.dir) && (await tree.#raw(listing)).length > 0) edited.push(path);
    }
    return edited;
  }

  /** Replaces its `.git` by one that is at `head`, and borrows the user's objects. It has no remote. */
  async giveOwnRepository(head: string): Promise<void> {
    const { gitDir } = this.#repository;
    const own = join(this.dir, ".git");
    const [settings, tags] = await Promise.all([this.#repository.settings(), this.#repository.tags()]);
    const config = [["core.repositoryformatversion", "1"], ...settings].map(([key, value]) =>
      `[${key!.replace(".", "]\n\t")} = ${JSON.stringify(value)}\n`
    );
    await removeFolder(own);
    for (const folder of ["objects/info", "refs"]) mkdirSync(join(own, folder), { recursive: true });
    const files = {
      HEAD: `${head}\n`,
      config: config.join(""),
      "packed-refs": tags,
      "objects/info/alternates": `${join(gitDir, "objects").replaceAll(sep, "/")}\n`,
    };
    for (const [name, content] of Object.entries(files)) writeFileSync(join(own, name), content);
    copyFileSync(this.index, join(own, "index"));
    if (kindAt(join(gitDir, "shallow"))) copyFileSync(join(gitDir, "shallow"), join(own, "shallow"));
  }

  async remove(): Promise<void> {
    await removeFolder(this.dir);
    rmSync(this.index, { force: true });
  }

  async #reset(commit: string, keepIgnored: boolean): Promise<void> {
    this.#unlock();
    await this.#git(["read-tree", "--reset", "-u", commit]);
    await this.#git(["clean", keepIgnored ? "-ffdq" : "-ffdqx"]);
    for (const { path, pinned, tree } of await this.#submodules()) {
      const isFilled = tree && await tree.#reset(pinned, false).then(() => true, rethrowIfKilled);
      await removeFolder(join(this.dir, path, isFilled ? ".git" : ""));
      mkdirSync(join(this.dir, path), { recursive: true });
    }
  }

  /** A submodule is filled from the user's checkout of it, since iab fetches nothing. */
  async #submodules() {
    if (!kindAt(join(this.dir, ".gitmodules"))) return [];
    const links = (await this.#raw(["ls-files", "-z", "--stage"])).filter((item) =>
      item.startsWith("160000")
    );
    return links.map(decode).map((item) => {
      const [pinned, path] = [item.split(" ")[1]!, item.slice(item.indexOf("\t") + 1)];
      const original = join(this.#original, path);
      const repository = new Repository(
        join(original, ".git"),
        this.#repository.program,
        this.#repository.env,
      );
      const index = `${this.index}-${encodeURIComponent(path)}`;
      const tree = kindAt(repository.gitDir) &&
        new WorkTree(repository, join(this.dir, path), original, index);
      return { path, pinned, tree };
    });
  }

  /** Only one step uses a tree at a time, so a lock here is from a git that was killed. */
  #unlock(): void {
    mkdirSync(this.dir, { recursive: true, mode: 0o700 });
    rmSync(`${this.index}.lock`, { force: true });
  }

  #writeTree(): Promise<string> {
    return this.#repository.ask(["write-tree"], { area: this });
  }

  #git(args: string[], input?: string | Buffer) {
    return this.#repository.run(args, { area: this, input });
  }

  /** One character for each byte, so that a name that is not UTF-8 goes back to git as it came. */
  async #raw(args: string[]): Promise<string[]> {
    return splitAtNul((await this.#git(args)).output.toString("latin1"));
  }
}

/** Also one with read-only folders inside, as Go's module cache has. */
export async function removeFolder(path: string): Promise<void> {
  const remove = () => rm(path, { recursive: true, force: true, maxRetries: 5 });
  await remove().catch(() => makeWritable(path).then(remove));
}

async function makeWritable(folder: string): Promise<void> {
  await chmod(folder, 0o700);
  for (const entry of await readdir(folder, { withFileTypes: true })) {
    if (entry.isDirectory()) await makeWritable(join(folder, entry.name));
  }
}

function decode(raw: string): string {
  return Buffer.from(raw, "latin1").toString();
}

function toBytes(raw: string[]): Buffer {
  return Buffer.from(`${raw.join("\0")}\0`, "latin1");
}

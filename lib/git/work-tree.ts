// A folder in which a step works. iab's own calls use the user's repository, with an index beside the folder, so
// nothing that happens to the `.git` inside it can change what is committed.
import { mkdirSync, rmSync } from "node:fs";
import { chmod, readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { kindAt } from "../project/folders.ts";
import { Checkout } from "./checkout.ts";
import { decodePath, joinWithNul, rethrowIfKilled, splitAtNul } from "./git.ts";
import { type Change, Repository, type WorkArea } from "./repository.ts";
import { ScratchRepository } from "./scratch-repository.ts";

export interface Snapshot {
  tree: string;
  /** The repositories that were made inside it. Their files are kept as plain files. */
  nested: string[];
}

/** What git does not track in a tree, whether it is ignored or not. */
export interface Untracked {
  files: string[];
  /** The topmost folders that hold no tracked file, each with a slash at its end. */
  folders: string[];
}

export interface Kept {
  paths?: string[];
  /** All ignored files, or those in these folders. */
  ignored?: boolean | string[];
}

export class WorkTree implements WorkArea {
  readonly dir: string;
  readonly index: string;
  readonly scratch: ScratchRepository;
  readonly #repository: Repository;
  /** The user's own checkout of the same repository, which has the submodules. */
  readonly #original: string;

  constructor(repository: Repository, dir: string, original: string, index = `${dir}.index`) {
    this.#repository = repository;
    this.dir = dir;
    this.index = index;
    this.#original = original;
    this.scratch = new ScratchRepository(repository, dir, original);
  }

  /** Makes the folder hold this commit's files, and of its other files only those to keep. */
  async checkOut(commit: string, keep: Kept = {}): Promise<void> {
    await this.#reset(commit, keep).catch(async () => {
      // An earlier step may have left anything here, such as a folder that cannot be written.
      await this.remove();
      await this.#reset(commit, {});
    });
  }

  /** Makes its tracked files this commit's, and leaves all other files. */
  async moveTo(commit: string): Promise<void> {
    this.#unlock();
    await this.#git(["read-tree", "--reset", "-u", commit]);
    this.scratch.moveTo(commit, this.index);
  }

  /** Puts a commit's `.gitattributes` in force for a merge. The tree has to be checked out again afterwards. */
  async borrowFor(commit: string): Promise<void> {
    this.#unlock();
    await this.#git(["read-tree", "--reset", "-u", commit]).catch(() => this.checkOut(commit));
  }

  /** Undoes changes to tracked files, and returns their paths. */
  async restoreTracked(): Promise<string[]> {
    const changed = await this.#list("--modified");
    if (changed.length > 0) {
      await this.#git(["checkout-index", "-f", "-u", "-z", "--stdin"], joinWithNul(changed));
    }
    return changed.map(decodePath);
  }

  async tracked(pathspec: string): Promise<string[]> {
    return (await this.#list("--", pathspec)).map(decodePath);
  }

  /** The files that are changed, deleted or new, apart from ignored ones. */
  async editedFiles(): Promise<string[]> {
    return (await this.#list("--modified", "--others", "--exclude-standard")).map(decodePath);
  }

  async untracked(): Promise<Untracked> {
    const files = await this.untrackedFiles();
    return {
      files,
      folders: files.length > 0 ? (await this.untrackedTops()).filter((top) => top.endsWith("/")) : [],
    };
  }

  async untrackedFiles(): Promise<string[]> {
    return (await this.#list("--others")).map(decodePath);
  }

  /** The same, but a folder with no tracked file is given whole, with a slash at its end. */
  async untrackedTops(): Promise<string[]> {
    return (await this.#list("--others", "--directory", "--no-empty-directory")).map(decodePath);
  }

  async removeUntracked(paths: string[]): Promise<void> {
    const pathspecs = [...new Set(paths)].map((path) => `:(literal)${path}`);
    // A command line holds only so many.
    while (pathspecs.length > 0) await this.#git(["clean", "-ffdqx", "--", ...pathspecs.splice(0, 100)]);
  }

  /** How its tracked files differ from the commit that was checked out. */
  async changesSince(commit: string): Promise<Change[]> {
    if ((await this.#list("--modified")).length === 0) return [];
    await this.#git(["add", "--update"]);
    return this.#repository.changes(commit, await this.#writeTree());
  }

  /** Stores the tracked files, and each new one that `isWanted` accepts. */
  async snapshot(isWanted: (path: string, isIgnored: boolean) => boolean): Promise<Snapshot> {
    this.#unlock();
    const nested: string[] = [];
    for (;;) {
      const visible = new Set(await this.#list("--others", "--exclude-standard"));
      const added = (await this.#list("--others")).filter((path) =>
        isWanted(decodePath(path), !visible.has(path))
      );
      const repositories = added.filter((path) => path.endsWith("/")).map(decodePath);
      for (const path of repositories) await removeFolder(join(this.dir, path, ".git"));
      nested.push(...repositories);
      if (repositories.length > 0) continue;
      await this.#git(["add", "--update"]);
      if (added.length > 0) {
        await this.#git(["update-index", "--add", "--replace", "-z", "--stdin"], joinWithNul(added));
      }
      return { tree: await this.#writeTree(), nested };
    }
  }

  /** The id of the tree that is `source` with these changes made. The folder is not touched. */
  async apply(source: string, changes: Pick<Change, "entry">[]): Promise<string> {
    const area = this.#spareArea(this.dir);
    await this.#repository.run(["read-tree", source], { area });
    const input = joinWithNul(changes.map(({ entry }) => entry));
    await this.#repository.run(["update-index", "-z", "--index-info"], { area, input });
    return this.#repository.ask(["write-tree"], { area });
  }

  /** Those of the paths that this commit's `.gitattributes` mark as generated. */
  async markedGenerated(commit: string, paths: string[]): Promise<string[]> {
    const area = this.#spareArea(this.dir);
    await this.#repository.run(["read-tree", commit], { area });
    const input = paths.map((path) => `${path}\0`).join("");
    const query = ["check-attr", "--cached", "-z", "--stdin", "linguist-generated"];
    const items = splitAtNul(await this.#repository.ask(query, { area, input }));
    return paths.filter((_, at) => ["set", "true"].includes(items[3 * at + 2]!));
  }

  /** Writes these files of a commit into a folder, as a checkout would. */
  async extract(commit: string, paths: string[], dir: string, from = this.#repository): Promise<void> {
    if (paths.length === 0) return;
    const area = this.#spareArea(dir);
    await from.run(["read-tree", commit], { area });
    await from.run(["checkout-index", "-f", "-z", "--stdin"], { area, input: `${paths.join("\0")}\0` });
  }

  /** The files that were changed in submodules, which belong to other repositories. Call it before `snapshot`. */
  async submoduleEdits(): Promise<string[]> {
    const edited = [];
    for (const { path, pinned, tree: filled } of await this.#submodules()) {
      const dir = join(this.dir, path);
      if (kindAt(dir) !== "folder") continue;
      // The agent may have cloned one that the user's checkout lacks.
      const tree = filled ?? await this.#submoduleTree(path, dir);
      if (tree && !filled) await tree.#git(["read-tree", pinned]);
      const files = tree
        ? (await tree.#list("--others", "--modified", "--exclude-standard")).map(decodePath)
        : await readdir(dir);
      edited.push(...files.map((file) => `${path}/${file}`));
      // Without it, git takes the submodule for unchanged.
      await removeFolder(join(dir, ".git"));
    }
    return edited;
  }

  async remove(): Promise<void> {
    await removeFolder(this.dir);
    for (const index of [this.index, `${this.index}.spare`]) rmSync(index, { force: true });
  }

  async #reset(commit: string, { paths = [], ignored = false }: Kept): Promise<void> {
    this.#unlock();
    await this.#git(["read-tree", "--reset", "-u", commit]);
    const sparing = (kept: string[]) => kept.map((path) => `--exclude=/${path.replace(/[\\*?[ ]/g, "\\$&")}`);
    if (ignored) await this.#git(["clean", "-ffdq", ...sparing(paths)]);
    if (ignored !== true) await this.#git(["clean", "-ffdqx", ...sparing([...paths, ...ignored || []])]);
    for (const { path, pinned, tree } of await this.#submodules()) {
      const isFilled = tree && await tree.#reset(pinned, {}).then(() => true, rethrowIfKilled);
      if (!isFilled) await removeFolder(join(this.dir, path));
      mkdirSync(join(this.dir, path), { recursive: true });
    }
    await removeFolder(this.scratch.git.gitDir);
    await this.scratch.create(commit, this.index);
  }

  /** A submodule is filled from the user's checkout of it, since iab fetches nothing. */
  async #submodules() {
    if (!kindAt(join(this.dir, ".gitmodules"))) return [];
    const links = (await this.#list("--stage")).filter((item) => item.startsWith("160000"));
    return await Promise.all(
      links.map(decodePath).map(async (item) => {
        const [pinned, path] = [item.split(" ")[1]!, item.slice(item.indexOf("\t") + 1)];
        return { path, pinned, tree: await this.#submoduleTree(path, join(this.#original, path)) };
      }),
    );
  }

  async #submoduleTree(path: string, original: string): Promise<WorkTree | undefined> {
    const { program, env } = this.#repository;
    if (!kindAt(join(original, ".git"))) return undefined;
    const found = await Checkout.around(original, program, env).catch(rethrowIfKilled);
    const repository = found && new Repository(found.checkout.place.gitDir, program, env);
    const index = `${this.index}-${encodeURIComponent(path)}`;
    return repository && new WorkTree(repository, join(this.dir, path), original, index);
  }

  /** Only one step uses a tree at a time, so a lock here is from a git that was killed. */
  #unlock(): void {
    mkdirSync(this.dir, { recursive: true, mode: 0o700 });
    rmSync(`${this.index}.lock`, { force: true });
  }

  #spareArea(dir: string): WorkArea {
    mkdirSync(dir, { recursive: true, mode: 0o700 });
    rmSync(`${this.index}.spare.lock`, { force: true });
    return { dir, index: `${this.index}.spare` };
  }

  #writeTree(): Promise<string> {
    return this.#repository.ask(["write-tree"], { area: this });
  }

  #git(args: string[], input?: string | Buffer) {
    return this.#repository.run(args, { area: this, input });
  }

  /** The lines of `ls-files`, with one character for each byte. */
  async #list(...options: string[]): Promise<string[]> {
    return splitAtNul((await this.#git(["ls-files", "-z", ...options])).output.toString("latin1"));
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

// The `.git` inside a work tree. It has the user's objects, refs and settings, so git works there as it does in the
// checkout. But it is a copy that cannot push, so an agent's commits, stashes and branches never reach the user.
import {
  copyFileSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join, resolve, sep } from "node:path";
import { isLink, kindAt } from "../project/folders.ts";
import { rethrowIfKilled, splitAtNul } from "./git.ts";
import { type Change, Repository, type Setting } from "./repository.ts";

const BRANCH = "iab-task";
/** The refs as they were made, by which the agent's own commits are told from the user's. */
const FIRST_REFS = "iab-refs";
/** Settings that are about the checkout's own folder or storage, that need a person, or that hold a credential. */
const NOT_COPIED = new RegExp(
  "^(core\\.(worktree|bare|repositoryformatversion|sparse.*|splitindex|fsmonitor|hookspath)|index\\..*|" +
    "extensions\\.(?!objectformat|partialclone).*|include(if)?\\..*|.*\\.(gpgsign|pushurl|extraheader))$",
);
/** Git's own folders. Any other, such as `lfs` or `git-crypt`, belongs to a filter, which needs it in the tree too. */
const GITS_OWN =
  /^(objects|refs|reftable|logs|hooks|info|branches|modules|worktrees|rebase-.*|sequencer|rr-cache)$/;
const COPIED_FILES = ["shallow", "info/exclude", "info/attributes"];

/** Work that an agent has stashed, or committed on a branch that it then left. */
export interface SideWork {
  commit: string;
  changes: Change[];
}

export class ScratchRepository {
  readonly git: Repository;
  readonly #user: Repository;
  readonly #dir: string;
  readonly #checkout: string;

  constructor(user: Repository, dir: string, checkout: string) {
    this.git = new Repository(join(dir, ".git"), user.program, user.env);
    this.#user = user;
    this.#dir = dir;
    this.#checkout = checkout;
  }

  /** Makes it, where there is none, with this commit checked out. */
  async create(head: string, index: string): Promise<void> {
    const [own, users] = [this.git.gitDir, this.#user.gitDir];
    const kinds = ["heads", "remotes", "tags", "notes", "replace"].map((kind) => `refs/${kind}/`);
    const listed = await this.#user.ask(["for-each-ref", "--format=%(objectname) %(refname)", ...kinds]);
    const others = listed.split("\n").filter((line) => line && !line.endsWith(` refs/heads/${BRANCH}`));
    const refs = [...others, `${head} refs/heads/${BRANCH}`, ""].join("\n");
    for (const folder of ["objects/info", "refs", "info"]) mkdirSync(join(own, folder), { recursive: true });
    const files = {
      HEAD: `ref: refs/heads/${BRANCH}\n`,
      config: await this.#config(),
      "packed-refs": refs,
      [FIRST_REFS]: refs,
      "objects/info/alternates": `${join(users, "objects").replaceAll(sep, "/")}\n`,
    };
    for (const [name, content] of Object.entries(files)) writeFileSync(join(own, name), content);
    copyFileSync(index, join(own, "index"));
    for (const name of COPIED_FILES) {
      if (kindAt(join(users, name))) copyFileSync(join(users, name), join(own, name));
    }
    for (const entry of readdirSync(users, { withFileTypes: true })) {
      if (!entry.isDirectory() || GITS_OWN.test(entry.name)) continue;
      symlinkSync(join(users, entry.name), join(own, entry.name), "junction");
    }
  }

  moveTo(head: string, index: string): void {
    mkdirSync(join(this.git.gitDir, "refs", "heads"), { recursive: true });
    writeFileSync(join(this.git.gitDir, "refs", "heads", BRANCH), `${head}\n`);
    copyFileSync(index, join(this.git.gitDir, "index"));
  }

  /**
   * Reads what an agent did with git. If it has left its branch, its edits are carried back there first, and if it
   * was cut off, its stashes are applied. An agent may also have wrecked the repository, which then tells nothing.
   */
  async review(start: string, wasCutOff: boolean): Promise<{ staged: string[]; sideWork: SideWork[] }> {
    const nothing = { staged: [], sideWork: [] };
    const own = this.git.gitDir;
    if (isLink(own) || !kindAt(join(own, FIRST_REFS))) return nothing;
    // Whatever the agent has configured must not run outside its client's sandbox.
    for (const name of ["config", "commondir", "index.lock", "HEAD.lock", "refs/stash.lock"]) {
      rmSync(join(own, name), { force: true, recursive: true });
    }
    writeFileSync(join(own, "config"), await this.#config());
    const orNone = (error: unknown) => rethrowIfKilled(error) ?? [];
    await this.#returnToBranch(start).catch(rethrowIfKilled);
    while (wasCutOff && await this.#tryInTree("stash", "pop"));
    return {
      staged: await this.git.ask(["ls-files", "-z"], { area: this.#area() }).then(splitAtNul, orNone),
      sideWork: await this.#sideWork(start).catch(orNone),
    };
  }

  async #returnToBranch(start: string): Promise<void> {
    if (readFileSync(join(this.git.gitDir, "HEAD"), "utf8") === `ref: refs/heads/${BRANCH}\n`) return;
    const fork = await this.#forkOf("HEAD") ?? await this.git.ask(["rev-parse", "HEAD"]);
    // An amended commit forks below `start` too, but then nobody checked that commit out.
    if (!this.#checkouts().some(({ to }) => to === fork)) return;
    if (fork === start && await this.git.contains("HEAD", BRANCH)) return;
    await this.#tryInTree("checkout", "--detach");
    await this.#tryInTree("reset", "--soft", fork);
    const latestStash = () => this.git.ask(["for-each-ref", "refs/stash"]);
    const before = await latestStash();
    await this.#tryInTree("stash");
    await this.#tryInTree("checkout", BRANCH);
    if (await latestStash() !== before) await this.#tryInTree("stash", "pop");
  }

  async #sideWork(start: string): Promise<SideWork[]> {
    const lines = async (...args: string[]) =>
      (await this.git.ask(args, { answers: [128] })).split("\n").filter(Boolean);
    const found: SideWork[] = [];
    const add = async (from: string, commit: string) => {
      const differing = new Set((await this.git.changes(start, commit)).map(({ path }) => path));
      found.push({
        commit,
        changes: (await this.git.changes(from, commit)).filter(({ path }) => differing.has(path)),
      });
    };
    const known = new Set(this.#firstCommits());
    const tips = (await lines("for-each-ref", "--format=%(objectname)", "refs/heads/", "refs/stash"))
      .filter((id) => !known.has(id));
    const detached = this.#checkouts().flatMap(({ fromDetached }) => fromDetached ?? []);
    if (tips.length === 0 && detached.length === 0) return found;
    const stashes = (await lines("log", "--walk-reflogs", "--format=%H %P", "refs/stash", "--"))
      .map((line) => line.split(" "));
    for (const [stash, parent, , untracked] of stashes) {
      await add(parent!, stash!);
      if (untracked) await add(await this.git.ask(["mktree"], { input: "" }), untracked);
    }
    for (const tip of new Set([...tips, ...detached])) {
      const fork = tip === stashes[0]?.[0] ? undefined : await this.#forkOf(tip, "HEAD");
      if (fork) await add(fork, tip);
    }
    return found;
  }

  /** The commit on which the agent's own commits under `tip` begin, if there are any. */
  async #forkOf(tip: string, ...besides: string[]): Promise<string | undefined> {
    const input = [tip, ...[...besides, ...this.#firstCommits()].map((id) => `^${id}`), ""].join("\n");
    const own = await this.git.ask(
      ["rev-list", "--ignore-missing", "--first-parent", "--parents", "--stdin"],
      {
        input,
      },
    );
    return own.split("\n").at(-1)!.split(" ")[1];
  }

  /** Each time that HEAD was switched, from its reflog. */
  #checkouts(): { to: string; fromDetached?: string }[] {
    const reflog = join(this.git.gitDir, "logs", "HEAD");
    const lines = kindAt(reflog) ? readFileSync(reflog, "utf8") : "";
    return [...lines.matchAll(/^\w+ (\w+) .*\tcheckout: moving from ([0-9a-f]{40,})?/gm)]
      .map(([, to, fromDetached]) => ({ to: to!, fromDetached }));
  }

  #firstCommits(): string[] {
    return readFileSync(join(this.git.gitDir, FIRST_REFS), "utf8").match(/^[0-9a-f]+/gm) ?? [];
  }

  async #tryInTree(...args: string[]): Promise<boolean> {
    const env = await this.#user.identity();
    return (await this.git.run(args, { area: this.#area(), env, answers: [1, 128] })).code === 0;
  }

  #area() {
    return { dir: this.#dir, index: join(this.git.gitDir, "index") };
  }

  async #config(): Promise<string> {
    const all = await this.#user.settings();
    // The user's other settings apply anyway, unless they are included only for the checkout's path.
    const copied = all.filter(({ key, isLocal }) =>
      (isLocal || /^(user|filter)\./.test(key)) && !NOT_COPIED.test(key)
    );
    const lines = copied.flatMap(({ key, value }) => {
      const remote = /^(remote\..*)\.url$/.exec(key)?.[1];
      if (!remote) return [[key, value]];
      return [[key, this.#remoteUrl(remote, value, all)], [`${remote}.pushurl`, "iab-does-not-push:"]];
    });
    const quote = (text: string) => `"${text.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;
    return [["core.repositoryformatversion", "1"], ...lines].map(([key, value]) => {
      const [, section, subsection, name] = /^([^.]*)\.(?:(.*)\.)?([^.]*)$/s.exec(key!)!;
      return `[${section}${subsection === undefined ? "" : ` ${quote(subsection)}`}]\n\t${name} = ${
        quote(value!)
      }\n`;
    }).join("");
  }

  /** A credential in the URL stays behind, unless a partial clone needs it to fetch missing objects. */
  #remoteUrl(remote: string, url: string, settings: Setting[]): string {
    if (url.startsWith(".")) return resolve(this.#checkout, url);
    const isPromisor = settings.some(({ key }) => key === `${remote}.promisor`);
    return isPromisor ? url : url.replace(/^(https?:\/\/)[^/]*@/, "$1");
  }
}

// A work tree with the plan's `copy`, `setup` and `verify`.
import { cpSync, mkdirSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { quoted } from "../../base/words.ts";
import { Checkout } from "../../git/checkout.ts";
import { rethrowIfKilled } from "../../git/git.ts";
import type { Repository } from "../../git/repository.ts";
import { removeFolder, WorkTree } from "../../git/work-tree.ts";
import { writePrivateFile } from "../../project/folders.ts";
import { type PlanConfig, type PlanFolder, readIfThere } from "../folder.ts";
import { existsAt } from "../left-out.ts";
import { knownOutputs, recordOutputs } from "./outputs.ts";
import { dependenciesAmong, fingerprintOf, onlyInstalls, soundPart, type Warmth } from "./warmth.ts";

export interface CommandFailure {
  command: string;
  /** The end of what it printed, and how it ended. */
  text: string;
  timed_out?: boolean;
  isKilled?: boolean;
}

/** A command that was killed, as for lack of memory, says nothing about the files. So its step crashes, and is repeated. */
export function conclusive(failure: CommandFailure | undefined): CommandFailure | undefined {
  if (failure?.isKilled) {
    throw new Error(`${quoted(failure.command)} was killed by SIGKILL:\n${failure.text}`);
  }
  return failure;
}

/** Runs a shell command. `label` goes above it in the log. It throws if the step is stopped. */
export type Shell = (command: string, cwd: string, label?: string) => Promise<CommandFailure | undefined>;

/** What the steps of one plan share on its machine. */
export interface PlanSite {
  folder: PlanFolder;
  config: PlanConfig;
  repository: Repository;
}

export class StepTree {
  readonly files: WorkTree;
  /** Where agents and commands run. */
  readonly cwd: string;
  /** The files that `copy` brought from the checkout. */
  copied: string[] = [];
  /** Whether the latest `prepare` began with nothing but the commit's files, as a fresh clone does. */
  isCold = true;
  ranSetup = false;
  readonly #site: PlanSite;
  readonly #shell: Shell;
  readonly #isAgents: boolean;
  #warmth: Warmth | undefined;

  constructor(site: PlanSite, name: string, shell: Shell) {
    this.files = new WorkTree(site.repository, join(site.folder.trees, name), site.config.top);
    this.cwd = join(this.files.dir, site.config.prefix);
    this.#site = site;
    this.#shell = shell;
    this.#isAgents = name.startsWith("agent");
  }

  /** Whether `setup` has succeeded here in this step. */
  get isPrepared(): boolean {
    return !!this.#warmth;
  }

  /** Checks the commit out, keeps what is still sound of the tree's last use, and runs `copy` and `setup`. */
  async prepare(commit: string, { cold = false } = {}): Promise<CommandFailure | undefined> {
    const { setup, verify } = this.#site.config;
    const commands = JSON.stringify([setup, verify]);
    const noted = readIfThere<Warmth>(this.#warmthPath());
    // A step that is killed from here on leaves no note, so the next one starts cold.
    this.#note(undefined);
    const kept = await this.#checkOut(commit, !cold && noted?.commands === commands ? noted : undefined);
    await this.#copy();
    const isInstall = !!setup && await onlyInstalls(setup, this.files);
    this.ranSetup = !!setup && !(isInstall && kept);
    const failure = this.ranSetup ? await this.#shell(setup, this.cwd) : undefined;
    if (failure) return failure;
    const { installed, fingerprint } = kept && !this.ranSetup ? kept : await this.#installed(isInstall);
    this.#note({
      commands,
      commit,
      installed,
      fingerprint,
      copied: this.copied,
      outputIsSound: this.#isAgents,
    });
  }

  /** Stops at the first command that fails. */
  async verify(commands: string[], label?: string): Promise<CommandFailure | undefined> {
    for (const command of commands) {
      const failure = await this.#shell(command, this.cwd, label);
      if (failure) return failure;
    }
    this.#note(this.#warmth && { ...this.#warmth, outputIsSound: true });
  }

  /** Sets the commit up and verifies it, as it is. A failure counts only if it happens again in a cold tree. */
  async test(
    commit: string,
    commands: string[],
    { cold = false, label = "" } = {},
  ): Promise<CommandFailure | undefined> {
    return await this.testOnce(commit, commands, cold, label) &&
      await this.testOnce(commit, commands, true, label);
  }

  async testOnce(
    commit: string,
    commands: string[],
    cold: boolean,
    label: string,
  ): Promise<CommandFailure | undefined> {
    const failure = await this.prepare(commit, { cold });
    if (this.ranSetup) await this.files.restoreTracked();
    return failure ?? await this.verify(commands, label);
  }

  /** The plan's own commands on a commit of its branch. */
  async testTip(tip: string, { cold = false } = {}): Promise<CommandFailure | undefined> {
    const label = "On the branch's tip, without any work that is not merged:";
    const failure = await this.test(tip, [this.#site.config.verify].filter(Boolean), { cold, label });
    await this.learnOutputs();
    return failure;
  }

  /** Only where no agent has worked, so that every new file is a command's. */
  async learnOutputs(): Promise<void> {
    recordOutputs(this.#site.folder, await this.files.untracked());
  }

  /** Lets nothing that is in the tree now reach its next use. */
  cool(): void {
    this.#note(undefined);
  }

  async remove(): Promise<void> {
    this.cool();
    await Promise.all([this.files.remove(), removeFolder(this.#buildFolder())]);
  }

  /** Returns `warmth` if its dependencies were kept. */
  async #checkOut(commit: string, warmth: Warmth | undefined): Promise<Warmth | undefined> {
    const { files } = this;
    const changes = warmth &&
      await this.#site.repository.changes(warmth.commit, commit).catch(rethrowIfKilled);
    const part = changes ? soundPart(warmth, changes) : "nothing";
    if (part !== "everything") await removeFolder(this.#buildFolder());
    this.isCold = true;
    if (!changes || part === "nothing") return void await files.checkOut(commit);

    const outputs = part === "everything" && (!this.#isAgents || knownOutputs(this.#site.folder).folders);
    await files.checkOut(commit, { paths: warmth.installed, ignored: outputs });
    // Python takes a cached module for current if the source has the same size and the same second.
    const stale = changes.filter(({ path }) => path.endsWith(".py")).map(({ path }) =>
      join(dirname(path), "__pycache__")
    );
    await files.removeUntracked([...warmth.copied, ...stale]);
    if (await fingerprintOf(files, warmth.installed) !== warmth.fingerprint) {
      return this.#checkOut(commit, undefined);
    }
    this.isCold = (await files.untrackedTops()).length === 0 && !existsAt(this.#buildFolder());
    return warmth;
  }

  async #copy(): Promise<void> {
    const { config, repository } = this.#site;
    mkdirSync(this.cwd, { recursive: true });
    const checkout = new Checkout(config, repository.program, repository.env);
    this.copied = config.copy.length > 0 ? await checkout.untrackedMatching(config.copy) : [];
    for (const path of this.copied) {
      cpSync(join(config.top, path), join(this.files.dir, path), {
        recursive: true,
        force: false,
        dereference: true,
      });
    }
  }

  async #installed(isInstall: boolean): Promise<Pick<Warmth, "installed" | "fingerprint">> {
    const made = this.ranSetup ? await this.files.untrackedTops() : [];
    const isCopy = (top: string) => this.copied.some((path) => path.startsWith(top));
    const installed = isInstall ? made.filter((top) => !isCopy(top)) : dependenciesAmong(made);
    return { installed, fingerprint: await fingerprintOf(this.files, installed) };
  }

  #note(warmth: Warmth | undefined): void {
    this.#warmth = warmth;
    if (warmth) writePrivateFile(this.#warmthPath(), JSON.stringify(warmth));
    else rmSync(this.#warmthPath(), { force: true });
  }

  #warmthPath(): string {
    return `${this.files.dir}.warmth`;
  }

  /** Where tools build that the user has told to build outside the checkout. */
  #buildFolder(): string {
    return `${this.files.dir}.build`;
  }
}

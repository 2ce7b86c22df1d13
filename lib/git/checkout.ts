// The user's own checkout, which iab only reads.
import { type Environment, realPath } from "../project/folders.ts";
import { withoutGitLocation } from "../project/git-variables.ts";
import { runGit, splitAtNul } from "./git.ts";

export interface CheckoutPlace {
  /** The folder with the objects and refs, which linked work trees share. */
  gitDir: string;
  top: string;
}

export class Checkout {
  readonly place: CheckoutPlace;
  readonly #program: string;
  readonly #env: Environment;

  /** The checkout that `folder` is in, and the folder's path within it. */
  static async around(folder: string, program: string, env: Environment) {
    const query = [
      "rev-parse",
      "--path-format=absolute",
      "--git-common-dir",
      "--show-toplevel",
      "--show-prefix",
    ];
    const { output } = await runGit(program, query, { cwd: folder, env: withoutGitLocation(env) });
    const [gitDir = "", top = "", prefix = ""] = String(output).split("\n");
    return { checkout: new Checkout({ gitDir: realPath(gitDir), top: realPath(top) }, program, env), prefix };
  }

  constructor(place: CheckoutPlace, program: string, env: Environment) {
    this.place = place;
    this.#program = program;
    this.#env = withoutGitLocation(env);
  }

  /** The commit that a name such as `HEAD` or `main` means here. */
  async resolve(name: string): Promise<string | undefined> {
    const query = ["rev-parse", "--verify", "--quiet", "--end-of-options", `${name}^{commit}`];
    return (await this.#ask(query, [1, 128])).trim() || undefined;
  }

  /** The branch that such a name means, as `main` or `origin/main`. A tag or a commit's id means none. */
  async branchNamed(name: string): Promise<string | undefined> {
    const query = ["rev-parse", "--verify", "--quiet", "--symbolic-full-name", "--end-of-options", name];
    return /^refs\/(?:heads|remotes)\/(.+)/.exec(await this.#ask(query, [1, 128]))?.[1];
  }

  /** One on each line. */
  async remoteUrls(): Promise<string> {
    return (await this.#ask(["remote", "--verbose"])).replace(/^.*\t/gm, "");
  }

  async uncommittedPaths(): Promise<string[]> {
    const lines = splitAtNul(await this.#ask(["status", "--porcelain", "-z", "--no-renames"]));
    return lines.map((line) => line.slice(3));
  }

  /** The untracked files that match these patterns, which are written as in `.gitignore`. */
  async untrackedMatching(patterns: string[]): Promise<string[]> {
    const matching = patterns.map((pattern) => `--exclude=${pattern}`);
    return splitAtNul(await this.#ask(["ls-files", "-z", "--others", "--ignored", ...matching]));
  }

  /** What git ignores here. A folder that is ignored whole is one item, with a slash at its end. */
  async ignoredPaths(): Promise<string[]> {
    return splitAtNul(
      await this.#ask(["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"]),
    );
  }

  /** Whether git tracks this file, or one in this folder. The path may have wildcards. */
  async tracks(path: string): Promise<boolean> {
    return await this.#ask(["ls-files", "--", `:(top)${path}`]) !== "";
  }

  async #ask(args: string[], answers?: number[]): Promise<string> {
    return String(
      (await runGit(this.#program, args, { cwd: this.place.top, env: this.#env, answers })).output,
    );
  }
}

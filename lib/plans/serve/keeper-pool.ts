// The keepers that one server has started for one plan.
import { createInterface } from "node:readline";
import { BusError } from "../../base/errors.ts";
import { SECOND, sleep } from "../../base/time.ts";
import type { LaunchSite } from "../../runner/keeper/job.ts";
import { spawnKeeper } from "../../runner/supervisor/start-keeper.ts";
import type { StepJob } from "./step-job.ts";
import type { StepNews } from "./step-keeper.ts";

/** A keeper with no step ends after this long. */
const IDLE_LIFE = 10 * SECOND;

interface Keeper {
  child: ReturnType<typeof spawnKeeper>;
  news: AsyncIterator<string>;
  /** The run that it has in hand. */
  run?: string;
  /** Resolves when it has let go of that run, or has died. */
  released: Promise<void>;
  retirement?: ReturnType<typeof setTimeout>;
}

export class KeeperPool {
  readonly #site: LaunchSite;
  readonly #keepers = new Set<Keeper>();

  constructor(site: LaunchSite) {
    this.#site = site;
  }

  /** The runs that its keepers have in hand. */
  get runs(): string[] {
    return [...this.#keepers].flatMap(({ run }) => run ?? []);
  }

  /** Resolves once the bus has answered the keeper: to false if the step did not begin. */
  async begin(job: StepJob, openRuns: string[]): Promise<boolean> {
    await this.settle(openRuns);
    const keeper = [...this.#keepers].find(({ run }) => !run) ?? this.#start();
    clearTimeout(keeper.retirement);
    keeper.run = job.id;
    keeper.child.stdin.write(`${JSON.stringify(job)}\n`);
    const answer = await this.#hear(keeper);
    if (!answer || "error" in answer) {
      this.#retire(keeper);
      const cause = answer?.error ?? `the keeper for ${job.offer.task_id} ended before its step began.`;
      throw new BusError(answer ? "conflict" : "unavailable", cause);
    }
    keeper.released = this.#hear(keeper).then((news) => {
      if (!news || !("idle" in news)) return this.#retire(keeper);
      keeper.run = undefined;
      keeper.retirement = setTimeout(() => this.#retire(keeper), IDLE_LIFE);
    });
    return "begun" in answer && answer.begun;
  }

  /** A run ends on the bus a moment before its keeper says so. This waits for that, but not for a frozen one. */
  async settle(openRuns: string[]): Promise<void> {
    const closing = [...this.#keepers].filter(({ run }) => run && !openRuns.includes(run));
    const over = new AbortController();
    await Promise.race([Promise.all(closing.map(({ released }) => released)), sleep(SECOND, over.signal)]);
    over.abort();
  }

  /** Each keeper finishes the step that it has, and then ends. */
  close(): void {
    for (const keeper of this.#keepers) this.#retire(keeper);
  }

  #start(): Keeper {
    const child = spawnKeeper(this.#site, ["step-keeper"]);
    for (const source of [child, child.stdin]) source.on("error", () => {});
    const keeper = {
      child,
      news: createInterface(child.stdout)[Symbol.asyncIterator](),
      released: Promise.resolve(),
    };
    this.#keepers.add(keeper);
    return keeper;
  }

  #retire(keeper: Keeper): void {
    clearTimeout(keeper.retirement);
    this.#keepers.delete(keeper);
    keeper.child.stdin.end();
    keeper.child.unref();
  }

  async #hear({ news }: Keeper): Promise<StepNews | undefined> {
    for (let line; !(line = await news.next()).done;) {
      if (line.value.startsWith("{")) return JSON.parse(line.value);
    }
  }
}

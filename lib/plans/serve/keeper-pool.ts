// The keepers of one plan's steps. They are reused, since starting iab takes longer than many a step.
import { SECOND, sleep } from "../../base/time.ts";
import type { LaunchSite } from "../../runner/keeper/job.ts";
import { Keeper } from "../../runner/supervisor/start-keeper.ts";
import type { StepJob } from "./step-job.ts";

/** A keeper with no step is dismissed after this long. */
const IDLE_LIFE = 10 * SECOND;

export class KeeperPool {
  readonly #site: LaunchSite;
  /** Each with the timer that dismisses it. */
  readonly #idle = new Map<Keeper, ReturnType<typeof setTimeout>>();
  readonly #busy = new Map<Keeper, { run: string; finished: Promise<void> }>();

  constructor(site: LaunchSite) {
    this.#site = site;
  }

  get runs(): string[] {
    return [...this.#busy.values()].map(({ run }) => run);
  }

  /** Hands a step to a keeper, and says whether the bus let it begin. */
  async begin(job: StepJob): Promise<boolean> {
    const [keeper = new Keeper(this.#site)] = this.#idle.keys();
    clearTimeout(this.#idle.get(keeper));
    this.#idle.delete(keeper);
    const { isOpen } = await keeper.begin(job);
    if (isOpen) {
      const finished = keeper.ended().then((ended) => {
        if (this.#busy.delete(keeper) && ended) this.#rest(keeper);
      });
      this.#busy.set(keeper, { run: job.id, finished });
    } else this.#rest(keeper);
    return isOpen;
  }

  /** Gives the keepers a moment to tidy up after their steps. A frozen one is not waited for. */
  async settle(): Promise<void> {
    const over = new AbortController();
    const finishing = [...this.#busy.values()].map(({ finished }) => finished);
    await Promise.race([Promise.all(finishing), sleep(SECOND, over.signal)]);
    over.abort();
  }

  /** Each keeper finishes the step that it has, and then exits. */
  close(): void {
    for (const keeper of [...this.#idle.keys(), ...this.#busy.keys()]) this.#dismiss(keeper);
  }

  #rest(keeper: Keeper): void {
    this.#idle.set(keeper, setTimeout(() => this.#dismiss(keeper), IDLE_LIFE));
  }

  #dismiss(keeper: Keeper): void {
    clearTimeout(this.#idle.get(keeper));
    this.#idle.delete(keeper);
    this.#busy.delete(keeper);
    keeper.dismiss();
  }
}

// The plans that a supervisor runs. The code for that is loaded on demand.
import { monotonicMs } from "../../base/time.ts";
import type { LaunchSite } from "../../runner/keeper/job.ts";
import type { ServeOptions } from "./serve.ts";

export class ServedPlans {
  readonly #site: LaunchSite;
  readonly #options: ServeOptions;
  readonly #onError: (error: unknown) => void;
  readonly #serving = new Map<string, Promise<void>>();
  /** When to retry each plan after an error. */
  readonly #retryAt = new Map<string, number>();
  readonly #retryMs: number;

  constructor(site: LaunchSite, options: ServeOptions, retryMs: number, onError: (error: unknown) => void) {
    this.#site = site;
    this.#options = options;
    this.#retryMs = retryMs;
    this.#onError = onError;
  }

  /** Starts running the unfinished plans of this machine and roster. */
  serve(plans: { name: string; revision: string }[]): void {
    for (const plan of plans) {
      const { name } = plan;
      if (this.#serving.has(name) || (this.#retryAt.get(name) ?? 0) > monotonicMs()) continue;
      const serving = import("./serve.ts")
        .then(({ isOwnPlan, servePlan }) =>
          isOwnPlan(this.#site.session, plan) ? servePlan(this.#site, name, this.#options) : undefined
        )
        .catch((error) => {
          this.#retryAt.set(name, monotonicMs() + this.#retryMs);
          this.#onError(error);
        })
        .finally(() => this.#serving.delete(name));
      this.#serving.set(name, serving);
    }
  }

  async ended(): Promise<void> {
    await Promise.all(this.#serving.values());
  }
}

// Asking the server, and asking again when the answer may have changed.
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { messageOf } from "../../base/errors.ts";
import { Alarm, NEVER, SECOND, sleep } from "../../base/time.ts";
import type { Answers } from "../reads/reads.ts";
import { usePage } from "./context.ts";
import { type Child, html, note } from "./dom.ts";

const RETRY_AFTER = 2 * SECOND;
const LONGEST_REST = 2 * SECOND;
/** After a request the page rests this many times as long as it took, so that a viewer cannot keep a bus busy. */
const REST_FACTOR = 4;

type Query = Record<string, string | number | undefined>;

interface Reading<Answer> {
  /** Stays while the next one is fetched, also for another query. */
  answer?: Answer;
  problem?: string;
  isLoading: boolean;
}

/** The server answered with an error status. A request that got no answer throws a plain `Error`. */
class Refused extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

export function pathOf(name: keyof Answers, query: Query): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== "");
  return `${name}?${new URLSearchParams(given.map(([key, value]) => [key, String(value)]))}`;
}

export async function ask(path: string, options?: RequestInit): Promise<Response> {
  const response = await fetch(path, options).catch((error) => {
    throw new Error(`iab ui did not answer (${messageOf(error)}).`);
  });
  if (!response.ok) throw new Refused(response.status, await response.text());
  return response;
}

/** It is read again whenever `version` changes. Without a query, nothing is read. */
export function useRead<Name extends keyof Answers>(
  name: Name,
  query: Query | undefined,
  version?: unknown,
): Reading<Answers[Name]> {
  const path = query && pathOf(name, query);
  // Only a search can take so long that its rest needs no limit.
  const longestRest = query?.search ? Infinity : LONGEST_REST;
  const [known, setKnown] = useState<{ path?: string; answer?: Answers[Name]; problem?: string }>({});
  const outdated = useRef(new Alarm());
  useLayoutEffect(() => outdated.current.ring(), [version]);
  useLayoutEffect(() => {
    const [over, alarm] = [new AbortController(), outdated.current = new Alarm()];
    const { signal } = over;
    (async () => {
      while (path && !signal.aborted) {
        const began = performance.now();
        let mayPass = false;
        try {
          setKnown({ path, answer: await (await ask(path, { signal })).json() });
        } catch (error) {
          if (signal.aborted) return;
          mayPass = !(error instanceof Refused) || error.status >= 500;
          setKnown((before) => ({ ...before.path === path && before, path, problem: messageOf(error) }));
        }
        await sleep(Math.min(REST_FACTOR * (performance.now() - began), longestRest), signal);
        await alarm.wait(mayPass ? RETRY_AFTER : NEVER);
      }
    })();
    return () => {
      over.abort();
      alarm.ring();
    };
  }, [path, usePage().epoch]);
  return { ...known, isLoading: known.path !== path };
}

/** The view of the answer, with any problem above it. */
export function whenRead<Answer>(
  { answer, problem }: Reading<Answer>,
  view: (answer: Answer) => Child,
): Child {
  return [
    problem && html("p.problem", {}, problem),
    answer !== undefined ? view(answer) : !problem && note("Loading…"),
  ];
}

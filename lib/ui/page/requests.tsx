// Fetches data from the server, and fetches it again when it may have changed.
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { messageOf } from "../../base/errors.ts";
import { Alarm, NEVER, SECOND, sleep } from "../../base/time.ts";
import type { Answers } from "../reads/reads.ts";
import { usePage } from "./connection.ts";

const RETRY_AFTER = 2 * SECOND;
const LONGEST_PAUSE = 2 * SECOND;
/** The pause after a request, as a multiple of the time it took, so that an open page cannot keep the bus busy. */
const PAUSE_FACTOR = 4;

type Query = Record<string, string | number | undefined>;

interface Reading<Answer> {
  /** The latest answer. It is kept while the next one loads, even if the query has changed. */
  answer?: Answer;
  problem?: string;
  isLoading: boolean;
}

/** The server rejected the request with a 4xx status, so sending it again will not help. */
class Rejected extends Error {}

export function pathOf(name: keyof Answers, query: Query): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  return `${name}?${new URLSearchParams(given.map(([key, value]) => [key, String(value)]))}`;
}

export async function request(path: string, options?: RequestInit): Promise<Response> {
  const response = await fetch(path, options).catch((error) => {
    throw new Error(`iab ui did not answer (${messageOf(error)}).`);
  });
  if (!response.ok) throw new (response.status < 500 ? Rejected : Error)(await response.text());
  return response;
}

/** Fetches one of the server's `READS`, again whenever `version` changes. Without a query it fetches nothing. */
export function useRead<Name extends keyof Answers>(
  name: Name,
  query: Query | undefined,
  version?: unknown,
): Reading<Answers[Name]> {
  const path = query && pathOf(name, query);
  // A search can be slow on a large bus, so the pause after one has no upper limit.
  const longestPause = query?.search ? Infinity : LONGEST_PAUSE;
  const [known, setKnown] = useState<{ path?: string; answer?: Answers[Name]; problem?: string }>({});
  const outdated = useRef(new Alarm());
  useLayoutEffect(() => outdated.current.ring(), [version]);
  useLayoutEffect(() => {
    const alarm = outdated.current = new Alarm();
    const controller = new AbortController();
    const { signal } = controller;
    (async () => {
      while (path && !signal.aborted) {
        const began = performance.now();
        let shouldRetry = false;
        try {
          setKnown({ path, answer: await (await request(path, { signal })).json() });
        } catch (error) {
          if (signal.aborted) return;
          shouldRetry = !(error instanceof Rejected);
          setKnown((before) => ({ ...before.path === path && before, path, problem: messageOf(error) }));
        }
        await sleep(Math.min(PAUSE_FACTOR * (performance.now() - began), longestPause), signal);
        await alarm.wait(shouldRetry ? RETRY_AFTER : NEVER);
      }
    })();
    return () => {
      controller.abort();
      alarm.ring();
    };
  }, [path, usePage().reconnections]);
  return { ...known, isLoading: known.path !== path };
}

/** Draws the answer with `view` once it has loaded, below any error. */
export function whenRead<Answer>(
  { answer, problem }: Reading<Answer>,
  view: (answer: Answer) => ComponentChildren,
) {
  return (
    <>
      {problem && <p class="problem">{problem}</p>}
      {answer !== undefined ? view(answer) : !problem && <p class="dim">Loading…</p>}
    </>
  );
}

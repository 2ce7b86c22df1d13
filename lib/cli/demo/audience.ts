import { aborted, SECOND, sleep } from "../../base/time.ts";
import { type PageServer, servePage } from "../../ui/server.ts";
import { say } from "../output.ts";
import type { Audience } from "./demo.ts";

/** The demo on the page. It starts when the page is opened, so that nobody misses it. */
export function pageAudience(): Audience {
  let page: PageServer | undefined;
  return {
    thinkingMs: 2.5 * SECOND,
    async arrive(session, interruption) {
      page = await servePage(session);
      say(`Open this page, and the work starts: ${page.url}\n`);
      await Promise.race([page.visited, aborted(interruption)]);
      await sleep(SECOND / 2, interruption);
    },
    async linger(interruption) {
      say("The page stays up until Ctrl-C.");
      await aborted(interruption);
    },
    leave: async () => await page?.close(),
  };
}

import { messageOf } from "../../../base/errors.ts";
import { MAX_TEXT_BYTES } from "../../../bus/schemas.ts";
import { busFor, untilAvailable } from "../../../bus/client.ts";
import { connect } from "../../../connect/open.ts";
import type { Job } from "../../../runner/keeper/job.ts";
import { keep, type KeeperNews } from "../../../runner/keeper/keeper.ts";
import { readText } from "../../../project/text.ts";
import type { Invocation } from "../../invocation.ts";
import { STDIN, tellStarter } from "../../output.ts";

export async function runKeeper(invocation: Invocation): Promise<void> {
  const stop = invocation.signal("SIGINT", "SIGTERM", "SIGHUP");
  try {
    const job: Job = JSON.parse(readText(STDIN, "the job", MAX_TEXT_BYTES));
    const connection = await untilAvailable(() => connect(job.location, process.env), stop);
    await keep(busFor(connection, () => job.caller), job, stop, tellStarter).finally(() =>
      connection.close()
    );
  } catch (error) {
    tellStarter({ error: messageOf(error) } satisfies KeeperNews);
    invocation.exitCode = 1;
  }
}

import { messageOf } from "../../base/errors.ts";
import { listSome } from "../../base/words.ts";
import type { UpgradeGuard } from "../../store/store.ts";
import { refreshShim } from "../shim.ts";
import { requireNoObstacle, supervisorHosts, type UpgradeSite } from "./obstacles.ts";

/** Lets a bus be upgraded once nothing older depends on it, and then brings the shim's copy along. */
export function upgradeGuard(site: UpgradeSite, warn: (message: string) => void): UpgradeGuard {
  let displaced: string[] = [];
  return {
    async allow(tx, upgrade) {
      await requireNoObstacle(tx, upgrade, site);
      if (site.upgrader === "supervisor") displaced = await supervisorHosts(tx);
    },
    onUpgraded({ bus, from, to, backup }) {
      warn(
        `upgraded the bus ${bus} from format ${from} to ${to}. ` +
          (backup ? `It was backed up to ${backup} first. ` : "") +
          "Restart any older iab that has it open, such as a client's MCP server.",
      );
      if (displaced.length > 0) {
        warn(`the older supervisor on ${listSome(displaced)} can launch nothing any more. Stop it.`);
      }
      try {
        refreshShim(site.dataDir);
      } catch (error) {
        warn(`the launcher still starts an older iab (${messageOf(error)}). Run: ${site.program} install`);
      }
    },
  };
}

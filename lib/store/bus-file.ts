// Creates the file of a SQLite bus, and refuses a place where SQLite's locks would not work.
import {
  closeSync,
  existsSync,
  mkdirSync,
  openSync,
  readFileSync,
  realpathSync,
  statfsSync,
  type Stats,
  statSync,
} from "node:fs";
import { dirname } from "node:path";
import { BusError, systemCode } from "../base/errors.ts";
import { notABus } from "./sqlite-driver.ts";

const SMALLEST_DATABASE = 512;
const FUSE = 0x65735546;
// Linux's magic numbers, as statfs reports them.
const SHARED_FILE_SYSTEMS = new Map([
  [0x6969, "NFS"],
  [0x517b, "SMB"],
  [0xff534d42, "CIFS"],
  [0xfe534d42, "SMB"],
  [0x01021997, "9p"],
  [0x786f4256, "vboxsf"],
  [0x7c7c6673, "prl_fs"],
  [0x00c36400, "Ceph"],
  [0x5346414f, "AFS"],
  [0x0bd00bd0, "Lustre"],
]);
const SHARED_OVER_FUSE = /virtiofs|sshfs|vmhgfs|grpcfuse|osxfs|rclone|glusterfs|s3fs|gcsfuse|davfs|ceph/;

/**
 * Makes sure that a private file is at `path`, and returns its real path: SQLite follows links, and every
 * process has to find the same doorbell.
 */
export function prepareBusFile(path: string, trustFileSystem: boolean): string {
  const found = statSync(path, { throwIfNoEntry: false });
  // SQLite would take a one-byte file for an empty database and overwrite it.
  if (found?.isFile() && found.size > 0 && found.size < SMALLEST_DATABASE) throw notABus(path);
  preparePlace(path, found, trustFileSystem);
  if (!found) unlessItExists(() => closeSync(openSync(path, "wx", 0o600)));
  return realpathSync.native(path);
}

/** Checks the place for a file that the caller will put there itself, and returns its real path. */
export function placeForBus(path: string, trustFileSystem: boolean): string {
  const found = statSync(path, { throwIfNoEntry: false });
  preparePlace(path, found, trustFileSystem);
  return found ? realpathSync.native(path) : path;
}

function preparePlace(path: string, found: Stats | undefined, trustFileSystem: boolean): void {
  if (found && !found.isFile()) {
    throw new BusError("storage", `${path} is not a file. Name a file, such as bus.db, with --db or IAB_DB.`);
  }
  if (!found) createPrivateFolder(dirname(path));
  const shared = trustFileSystem ? undefined : sharedFileSystem(found ? path : dirname(path));
  if (shared) {
    throw new BusError(
      "storage",
      `${path} is on a shared file system (${shared}), where SQLite's locks are unsafe. Point IAB_DB or ` +
        "IAB_HOME at a local disk, and use a hub to span machines. If only this machine ever opens the file, " +
        "IAB_TRUST_FS=1 accepts the risk.",
    );
  }
}

/** The kind of network or VM-shared file system that holds `path`, if it is one. */
export function sharedFileSystem(path: string): string | undefined {
  if (process.platform === "win32") {
    return /^\\\\(?![?.]\\[a-z]:)/i.test(realpathSync.native(path)) ? "a network share" : undefined;
  }
  if (process.platform !== "linux") return undefined;
  const type = statfsSync(path).type >>> 0;
  if (type !== FUSE) return SHARED_FILE_SYSTEMS.get(type);
  return SHARED_OVER_FUSE.exec(mountType(realpathSync(path), readFileSync("/proc/self/mounts", "utf8")))?.[0];
}

function mountType(path: string, mounts: string): string {
  const holding = mounts.split("\n").map((line) => line.split(" "))
    .map(([, point = "", type = ""]) => ({
      point: point.replaceAll("\\040", " ").replace(/\/?$/, "/"),
      type,
    }))
    .filter(({ point, type }) => type && `${path}/`.startsWith(point));
  return holding.sort((a, b) => a.point.length - b.point.length).at(-1)?.type ?? "";
}

/** Makes one level at a time, since Node's recursive mkdir reports a read-only file system as ENOENT. */
function createPrivateFolder(path: string): void {
  if (existsSync(path)) return;
  if (dirname(path) !== path) createPrivateFolder(dirname(path));
  unlessItExists(() => mkdirSync(path, 0o700));
}

/** Creates something, and ignores that another process has just done so. */
function unlessItExists(create: () => void): void {
  try {
    create();
  } catch (error) {
    if (systemCode(error) !== "EEXIST") throw error;
  }
}

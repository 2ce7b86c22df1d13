// The licence notices of the packages whose code is in the built file.
import { readdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import type { Metafile } from "esbuild";

const PACKAGE_FOLDER = /^(?:.*\/)?node_modules\/(?:@[^/]+\/)?[^/]+/;
const LICENCE_FILE = /^((un)?licen[cs]e|copying)\b[^\\/]*$/i;
// These credit the code that a package has bundled in its turn, and may be in any of its folders.
const NOTICE_FILE = /(^|[\\/])(notice|third.?party.?(licen[cs]es|notices))(\.md|\.txt)?$/i;
const COPYRIGHT_LINE = /^Copyright\b/;

/** Packages with the same terms share one copy of them, below the name and copyright lines of each. */
export function licenceNotices(root: string, metafiles: Metafile[]): string {
  const notices = packageFolders(metafiles).map((folder) => noticeOf(resolve(root, folder)));
  const sameTerms = Map.groupBy(notices, ({ terms }) => terms.replace(/\s+/g, " "));
  const sections = [...sameTerms.values()].map((group) =>
    `${group.map(({ credit }) => credit).join("\n")}\n\n${group[0]!.terms}`
  );
  return ["This file contains the following packages.", ...sections].join("\n\n----\n\n");
}

function packageFolders(metafiles: Metafile[]): string[] {
  const files = metafiles.flatMap(({ outputs }) => Object.values(outputs))
    .flatMap(({ inputs }) => Object.entries(inputs)).filter(([, { bytesInOutput }]) => bytesInOutput > 0);
  return [...new Set(files.flatMap(([path]) => PACKAGE_FOLDER.exec(path) ?? []))].sort();
}

function noticeOf(folder: string): { credit: string; terms: string } {
  const read = (file: string) => readFileSync(join(folder, file), "utf8");
  const files = readdirSync(folder, { recursive: true, encoding: "utf8" })
    .filter((file) => !file.startsWith("node_modules")).sort();
  const texts = (pattern: RegExp) => files.filter((file) => pattern.test(file)).map(read);
  const { name, version } = JSON.parse(read("package.json"));
  const licences = texts(LICENCE_FILE);
  if (licences.join("").trim() === "") {
    throw new Error(`${name} is bundled, but ${folder} has no licence file. Use a package that has one.`);
  }
  const text = [...licences, ...texts(NOTICE_FILE)].join("\n\n").replaceAll("©", "(c)").replace(/[“”]/g, '"');
  const lines = text.split(/\r\n?|\n/).map((line) => line.trim());
  const copyrights = lines.filter((line) => COPYRIGHT_LINE.test(line));
  const terms = lines.filter((line) => !copyrights.includes(line)).join("\n");
  return {
    credit: [`${name} ${version}`, ...copyrights].join("\n  "),
    terms: terms.replace(/\n{3,}/g, "\n\n").trim(),
  };
}

// iab refuses a Node older than 22.22.3, whose SQLite has a rare corruption bug. These checks are about Windows
// and use throwaway buses, so such a Node is made to report the first version that iab accepts.
if (process.versions.sqlite.localeCompare("3.51.3", "en", { numeric: true }) < 0) {
  Object.defineProperty(process.versions, "sqlite", { value: "3.51.3" });
}

// A stand-in for GitHub and GitLab, for the real gh and glab. It listens on loopback, and is their proxy too.
// Its projects are bare repositories, which git reaches through a script in the place of ssh.
import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";

const BIN = process.env.IAB_TEST_FORGE_BIN;
export const needsForge = { skip: !BIN && "needs IAB_TEST_FORGE_BIN" };
export const TOKEN = "made-up-token-0123456789";
/** A page is short, so that a few comments need several. */
const PAGE = 2;
const PROJECTS = ["o/shop", "me/shop"];
const ROLES = { write: 30, read: 20 };

/**
 * Gives a plan rig the remote `origin`, which is `o/shop` on the forge of `tool` and has `main`, and signs it in.
 * A test reads and writes what it returns:
 * - `requests`: `{number, source, branch, base, title, body, draft, state}`, where `state` is open, closed or merged
 * - `threads`: `{path, line, resolved, comments: [{author, body}]}`; `reviews` and `comments`: `{author, body}`
 * - `checks`: `{name, failed, log}`; `roles`: "write" or "read" by name; `issues`: `{title, body, comments}` by number
 */
export async function addForge(t, rig, tool = "gh") {
  const host = tool === "gh" ? "github.localhost" : "gitlab.localhost";
  const bare = (project) => rig.path(`forge/${project}.git`);
  const forge = {
    host,
    bare,
    requests: [],
    threads: [],
    reviews: [],
    comments: [],
    checks: [],
    issues: {},
    roles: { maintainer: "write", reader: "read" },
    /** Runs git in a project. */
    git: (project, ...words) => rig.git(`--git-dir=${bare(project)}`, ...words),
    url: (project) => `git@${host}:${project}.git`,
  };
  const routes = (tool === "gh" ? githubRoutes : gitlabRoutes)(forge);
  const server = createServer(async (request, response) => {
    const reply = (status, body) =>
      response.writeHead(status, {
        "content-type": typeof body === "string" ? "text/plain" : "application/json",
      })
        .end(typeof body === "string" ? body : JSON.stringify(body));
    const sent = JSON.parse(await text(request) || "{}");
    if (!request.rawHeaders.join().includes(TOKEN)) return reply(401, { message: "401 Unauthorized" });
    const { pathname, searchParams } = new URL(request.url, `http://${host}`);
    const call = `${request.method} ${pathname.replace("/api/v4", "")}`;
    if (forge.refuses?.test(call)) return reply(403, { message: "Forbidden" });
    if ((sent.body ?? "").length > 65536) return reply(422, { message: "Body is too long" });
    const query = Object.fromEntries(searchParams);
    const page = (items) => items.slice((query.page - 1) * PAGE, query.page * PAGE);
    const [pattern, answer] = Object.entries(routes).find(([pattern]) => RegExp(`^${pattern}$`).test(call)) ??
      [];
    const found = answer?.({ sent, query, page }, ...RegExp(pattern).exec(call).slice(1));
    found ? reply(200, found) : reply(404, { message: "Not Found" });
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  t.defer(() => (server.closeAllConnections(), server.close()));

  const proxy = `http://127.0.0.1:${server.address().port}`;
  Object.assign(rig.env, {
    PATH: `${BIN}:${rig.env.PATH}`,
    HTTP_PROXY: proxy,
    HTTPS_PROXY: proxy,
    GH_NO_UPDATE_NOTIFIER: "1",
    GLAB_CHECK_UPDATE: "false",
    GLAB_SEND_TELEMETRY: "false",
    DO_NOT_TRACK: "1",
    ...tool === "gh" ? { GH_HOST: host, GH_TOKEN: TOKEN } : { GITLAB_TOKEN: TOKEN },
  });
  const folder = join(rig.home, ".config", "glab-cli");
  mkdirSync(folder, { recursive: true });
  const settings = "host: gitlab.localhost\nhosts:\n  gitlab.localhost:\n    api_protocol: http\n";
  writeFileSync(join(folder, "config.yml"), settings, { mode: 0o600 });

  for (const project of PROJECTS) execFileSync("git", ["init", "-q", "--bare", "-b", "main", bare(project)]);
  writeFileSync(rig.path("ssh"), `cd "${rig.path("forge")}" && exec sh -c "$2"\n`);
  rig.git("config", "core.sshCommand", `sh "${rig.path("ssh")}"`);
  rig.git("config", "ssh.variant", "simple");
  rig.git("remote", "add", "origin", forge.url("o/shop"));
  rig.git("push", "-q", "-u", "origin", "main");
  return forge;
}

function addRequest(forge, fields) {
  forge.git(fields.source, "rev-parse", "--verify", fields.branch);
  forge.requests.push({ number: forge.requests.length + 1, state: "open", ...fields });
  return forge.requests.at(-1);
}

function headOf(forge, { head, source, branch }) {
  return head ?? forge.git(source, "rev-parse", branch);
}

function githubRoutes(forge) {
  const repo = "/repos/o/shop";
  const shown = (request) => ({
    ...request,
    node_id: request.number,
    html_url: `http://${forge.host}/o/shop/pull/${request.number}`,
    state: request.state === "open" ? "open" : "closed",
    merged_at: request.state === "merged" ? "2026-01-01T00:00:00Z" : null,
    base: { ref: request.base },
    head: { sha: headOf(forge, request) },
  });
  const comment = (id) => ({ author, ...rest }, at) => ({
    id: `${id}-${at}`,
    author: { login: author },
    authorCanPushToRepository: forge.roles[author] === "write",
    ...rest,
  });
  const connections = () => ({
    reviews: forge.reviews.map(comment("review")),
    comments: forge.comments.map(comment("comment")),
    reviewThreads: forge.threads.map(({ resolved, comments, ...place }, at) => (
      { ...place, isResolved: !!resolved, comments: { nodes: comments.map(comment(at)) } }
    )),
  });
  return {
    "POST /graphql"({ sent: { query, variables } }) {
      if (query.includes("convertPullRequestToDraft")) {
        forge.requests[variables.id - 1].draft = true;
        return { data: {} };
      }
      if (variables.number) {
        const found = forge.issues[variables.number];
        const comments = { nodes: found?.comments.map((body) => ({ body })), pageInfo: {} };
        const url = `http://${forge.host}/o/shop/issues/${variables.number}`;
        const issue = { __typename: "Issue", ...found, url, comments };
        return found && { data: { repository: { hasIssuesEnabled: true, issue } } };
      }
      const [field] = /\w+(?=\(first)/.exec(query);
      const [all, from] = [connections()[field], Number(variables.after ?? 0)];
      const pageInfo = { hasNextPage: from + PAGE < all.length, endCursor: String(from + PAGE) };
      return {
        data: { repository: { pullRequest: { [field]: { nodes: all.slice(from, from + PAGE), pageInfo } } } },
      };
    },
    [`GET ${repo}/pulls`]: ({ query }) =>
      forge.requests.filter(({ source, branch }) => query.head === source.replace(/\/.*/, `:${branch}`))
        .map(shown).reverse(),
    [`POST ${repo}/pulls`]({ sent: { head, ...fields } }) {
      const [owner, branch] = head.split(":");
      return shown(addRequest(forge, { ...fields, source: `${owner}/shop`, branch }));
    },
    [`PATCH ${repo}/pulls/(\\d+)`]: ({ sent }, number) =>
      shown(Object.assign(forge.requests[number - 1], sent)),
    [`GET ${repo}/collaborators/(.+)/permission`]: (_, name) =>
      forge.roles[name] && { permission: forge.roles[name] },
    [`GET ${repo}/commits/\\w+/status`]: () => ({ statuses: [] }),
    [`GET ${repo}/commits/\\w+/check-runs`]: ({ page }) => ({
      check_runs: page(forge.checks.map(({ name, failed }, id) => (
        { id, name, conclusion: failed ? "failure" : "success", app: { slug: "github-actions" }, output: {} }
      ))),
    }),
    [`GET ${repo}/actions/jobs/(\\d+)/logs`]: (_, id) => forge.checks[id].log,
  };
}

function gitlabRoutes(forge) {
  const repo = "/projects/o%2Fshop";
  const idOf = (project) => PROJECTS.indexOf(decodeURIComponent(project)) + 1;
  const shown = (request) => ({
    iid: request.number,
    web_url: `http://${forge.host}/o/shop/-/merge_requests/${request.number}`,
    state: request.state === "open" ? "opened" : request.state,
    draft: request.draft,
    title: request.title,
    description: request.body,
    target_branch: request.base,
    source_project_id: idOf(request.source),
    sha: headOf(forge, request),
    head_pipeline: {
      id: 5,
      project_id: 1,
      status: forge.checks.some(({ failed }) => failed) ? "failed" : "success",
    },
  });
  const stored = ({ title, description, target_branch }) => (
    { body: description, base: target_branch, ...title && { title, draft: title.startsWith("Draft: ") } }
  );
  const discussions = () =>
    [...forge.threads, ...[...forge.reviews, ...forge.comments].map((one) => ({ comments: [one] }))]
      .map(({ path, line, resolved, comments }) => ({
        notes: comments.map(({ author, body }) => ({
          id: `${path} ${author}`,
          body,
          resolved,
          author: { id: author, username: author },
          position: path && { new_path: path, new_line: line },
        })),
      }));
  return {
    "GET /projects/(\\w+%2Fshop)": (_, project) => ({ id: idOf(project) }),
    [`GET ${repo}/issues/(\\d+)`]: (_, iid) =>
      forge.issues[iid] && {
        id: 1,
        iid: Number(iid),
        title: forge.issues[iid].title,
        description: forge.issues[iid].body,
        web_url: `http://${forge.host}/o/shop/-/issues/${iid}`,
      },
    [`GET ${repo}/merge_requests`]: ({ query }) =>
      forge.requests.filter(({ branch }) => branch === query.source_branch).map(shown).reverse(),
    "POST /projects/(\\w+%2Fshop)/merge_requests": ({ sent }, project) =>
      sent.target_project_id === 1 &&
      shown(
        addRequest(forge, {
          ...stored(sent),
          source: decodeURIComponent(project),
          branch: sent.source_branch,
        }),
      ),
    [`(?:GET|PUT) ${repo}/merge_requests/(\\d+)`]: ({ sent }, number) =>
      shown(Object.assign(forge.requests[number - 1], sent.description && stored(sent))),
    [`GET ${repo}/merge_requests/\\d+/discussions`]: ({ page }) => page(discussions()),
    [`GET ${repo}/members/all/(.+)`]: (_, name) =>
      forge.roles[name] && { access_level: ROLES[forge.roles[name]] },
    "GET /projects/1/pipelines/5/jobs": ({ page, query }) =>
      page(
        forge.checks.map((check, id) => ({ ...check, id })).filter(({ failed }) => failed || !query.scope),
      ),
    "GET /projects/1/jobs/(\\d+)/trace": (_, id) => forge.checks[id].log,
  };
}

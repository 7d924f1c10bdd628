import { resolve } from "node:path";
import { MAX_CONTENT_BYTES } from "../support/limits.ts";

export const MCP_BUDGET = 20_000;

/** cmd.exe keeps single quotes and drops double ones, so no advice about quotes is right for every shell. */
export const USE_A_FILE = "to avoid the shell's quoting, put the call's JSON in a file and run: pi-http FILE";

export const HELP = `Usage:
  pi-http URL              make a GET, and print its result
  pi-http FILE             make the call in that file: JSON, which may have comments
  pi-http JSON             the same, with the JSON as the argument
  pi-http -                the same, with the JSON on standard input
  pi-http status           show this project's sessions and saved files, and your APIs
  pi-http log              show this project's latest requests
  pi-http clean [SESSION]  remove this project's sessions, captures and saved files, or one session's
  pi-http mcp              serve the http tool over MCP, on stdio

Options:
  --raw            print only the body, or jq's output with its strings raw; the rest goes to standard error
  --curl           send nothing, and print the call as a curl command
  --read-only      deny every write, download and cookie jar, whatever the settings allow
  --project DIR    where relative paths start and sessions are kept (default: .)
  --settings FILE  your settings (default: ~/.pi/agent/pi-http.json)
  --max-bytes N    the largest result; more is saved to a file (default: ${MAX_CONTENT_BYTES}, or ${MCP_BUDGET} for mcp)
  --help, --version

Exit status: 0 if it worked; 1 if it failed, as with a 404 or a timeout; 2 if it was refused, and nothing was sent.

Examples:
  pi-http --raw https://example.com/users
  pi-http --raw '{"url":"https://example.com/users","response":{"jq":".[].name"}}'
  pi-http '{"url":"https://example.com/me","auth":{"type":"bearer","token":"{{API_TOKEN}}"},"secrets":[{"name":"API_TOKEN"}]}'
  pi-http '{"url":"localhost:3000/health","poll":{"until":"$status == 200"}}'
  pi-http call.json

Every field: ${resolve(import.meta.dirname, "../docs/reference.md")}`;

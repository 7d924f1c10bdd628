// A job is all that one tool call does: a chain, an `each`, or a single request. It takes one place in the queue, has
// one set of connections, sessions and secrets, and gives one outcome.
import { captureRequestsOf, type HttpInput } from "../input/schema.ts";
import { refusedOutcome, toOutcome } from "../model-output.ts";
import type { Outcome } from "../output/outcome.ts";
import { Connections } from "../pi-transport.ts";
import { JobSecrets } from "../secrets/job-secrets.ts";
import { Session } from "../secrets/session/session.ts";
import { Deadline } from "../support/deadline.ts";
import { isNamed } from "../support/headers.ts";
import { memoized } from "../support/memoized.ts";
import { msSince } from "../support/time.ts";
import { Chain } from "./chain.ts";
import type { ClientContext, JobContext } from "./context.ts";
import { Origins } from "./origins.ts";
import { prepare } from "./prepare.ts";
import { Sender } from "./sender.ts";
import { Sessions } from "./sessions.ts";
import { awaitTurn } from "./turn.ts";
import { Values } from "./values.ts";

/** Never rejects. `notice` is something that the model should know of its input. */
export async function runJob(calls: HttpInput[], client: ClientContext, notice?: string): Promise<Outcome> {
	const startedAt = performance.now();
	const connections = new Connections();
	// This clock is never started. It only turns the host's abort into a fault.
	const ended = new Deadline(() => "prepare", client.signal);
	let sender: Sender | undefined;
	try {
		const waitedMs = await awaitTurn(calls, client);
		const context = contextOf(calls, client, connections, ended.signal);
		sender = new Sender(context, waitedMs);
		const [only] = calls;
		if (!only || calls.length > 1 || only.each)
			return await new Chain(context, sender, client, { startedAt, notice }).run(calls);

		// One request needs no check beforehand, and gives up its place in the queue as soon as it can.
		const values = new Values([], false);
		const role = { notice, leave: client.place.leave };
		return await sender.send(await prepare(only, values, context), values, role, ({ report }) =>
			toOutcome(report, client),
		);
	} catch (cause) {
		return refusedOutcome(cause, client, { mayBeSent: sender?.hasSent, elapsedMs: Math.round(msSince(startedAt)) });
	} finally {
		connections.close();
		ended.dispose();
		client.knownTokens.add(sender?.sentValues ?? []);
		// A login that was never reached has failed too.
		const isLoginUnsent = calls.slice(sender?.callsBegun ?? 0).some(setsCredentials);
		client.place.leave(sender?.failedLogin ?? (isLoginUnsent ? "a login was not sent" : undefined));
	}
}

/** Made once the job's turn has come, so that it sees what the jobs before it have stored. */
function contextOf(
	calls: HttpInput[],
	client: ClientContext,
	connections: Connections,
	signal: AbortSignal,
): JobContext {
	const { store, settings } = client;
	return {
		...client,
		signal,
		connections,
		sessions: new Sessions(calls, (name) => Session.open(name, store, settings.apis)),
		jobSecrets: new JobSecrets(store.captures),
		origins: new Origins(),
		// A secret's command runs once for the whole job.
		runCommand: memoized((command: string) => client.runCommand(command, signal)),
	};
}

const setsCredentials = (call: HttpInput) =>
	captureRequestsOf(call).length > 0 ||
	(call.auth && call.auth.type !== "none") ||
	call.headers?.some((header) => isNamed(header, "authorization"));

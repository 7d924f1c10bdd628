import { dirname } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { checkInput, loginsIn } from "../input/read.ts";
import { callsOf, captureRequestsOf, type HttpInput } from "../input/schema.ts";
import { refusedOutcome, toOutcome } from "../model-output.ts";
import type { Outcome } from "../output/outcome.ts";
import { Connections } from "../pi-transport.ts";
import type { CallContext, Place } from "../request/context.ts";
import { Call } from "../request.ts";
import type { Host } from "../request-types.ts";
import { findSavedBody } from "../response/saved-bodies.ts";
import { Store } from "../secrets/store.ts";
import { Fault, orUndefined } from "../support/errors.ts";
import { lazy } from "../support/lazy.ts";
import { isFileUrl } from "../support/url.ts";
import { Answers } from "./answers.ts";
import { checkFile } from "./confinement.ts";
import { Queue } from "./queue.ts";
import { settingsAt } from "./settings-at.ts";

const loadJobs = lazy(() => import("./job.ts"));
const loadCommands = lazy(() => import("./secret-command.ts"));

/** Owns all that outlives a call: each project's queue and store, and the user's answers. Every front end has one. */
export class Client {
	readonly answers = new Answers();
	readonly #projects = new Map<string, { store: Store; queue: Queue }>();

	/** Never rejects. The call takes its place in the queue before this returns. */
	async call(args: unknown, host: Host): Promise<Outcome> {
		let place: Place | undefined;
		let call: Call | undefined;
		const connections = new Connections();
		let hasBegun = false;
		try {
			const { input: given, issues } = checkInput(args);
			if (issues.list.length > 0) {
				await this.#failLogin(given, host);
				throw issues.toFault();
			}
			const calls = callsOf(inSessionOfSavedBody(given, host.cwd));
			const [input] = calls;
			const { store, queue } = this.#projectAt(host.cwd);
			place = queue.enter(calls);
			const settings = await settingsAt(host.settingsPath);
			const context: CallContext = { ...this.#abilitiesOf(host), settings, store, place, connections };
			if (host.isConfined) context.checkFile = (path, access) => checkFile(path, access, host, settings);
			const jobs = calls.length > 1 || input.each ? await loadJobs() : undefined;
			hasBegun = true;
			if (jobs) return await jobs.runJob(calls, context, host);
			call = new Call(input, context);
			return await toOutcome((await call.run()).report, host);
		} catch (cause) {
			// A Fault here is a refusal. Anything else is the tool's own failure, and may have come after a request.
			return refusedOutcome(cause, host, hasBegun && !(cause instanceof Fault));
		} finally {
			call?.close();
			connections.close();
			place?.leave();
		}
	}

	/**
	 * A login with invalid arguments counts as a failed login. It holds a place in the queue for one turn of the event
	 * loop, so that writes given in the same batch queue behind it and are refused.
	 */
	async #failLogin(input: HttpInput, { cwd }: Host): Promise<void> {
		const place = this.#projectAt(cwd).queue.enter(loginsIn(input));
		await nextTurn();
		place.leave("a login was refused for its form");
	}

	#projectAt(cwd: string) {
		let project = this.#projects.get(cwd);
		if (!project) {
			const store = new Store(cwd);
			project = { store, queue: new Queue(store) };
			this.#projects.set(cwd, project);
		}
		return project;
	}

	#abilitiesOf(host: Host): Omit<CallContext, "settings" | "store" | "place" | "connections"> {
		const { cwd, signal, onProgress, shrinkImage, withFileLock, confirm } = host;
		return {
			cwd,
			signal,
			onProgress,
			shrinkImage,
			withFileLock,
			runCommand: async (command, ended) =>
				(await loadCommands()).runCommand(command, host.shell(), dirname(host.settingsPath), ended),
			confirmUnverified: confirm && ((name, label, ended) => this.answers.mayGoUnverified(name, label, confirm, ended)),
		};
	}
}

/** A capture from a saved body belongs to the session that fetched the body, so the call runs in that session. */
function inSessionOfSavedBody(input: HttpInput, cwd: string): HttpInput {
	if (input.session || !isFileUrl(input.url) || captureRequestsOf(input).length === 0) return input;
	const session = orUndefined(() => findSavedBody(input.url, cwd).about.session);
	return session ? { ...input, session } : input;
}

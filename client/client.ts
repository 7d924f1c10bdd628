import { dirname } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { checkInput, hasOnlyEmptyCalls } from "../input/read.ts";
import { callsOf, captureRequestsOf, type HttpInput } from "../input/schema.ts";
import type { ClientContext, Place } from "../jobs/context.ts";
import { runJob } from "../jobs/job.ts";
import { refusedOutcome } from "../model-output.ts";
import type { Outcome } from "../output/outcome.ts";
import { findSource } from "../response/sources.ts";
import { KnownTokens } from "../secrets/known-tokens.ts";
import { OAuthTokens } from "../secrets/oauth-tokens.ts";
import { Store } from "../secrets/store.ts";
import { secretsAtHand } from "../secrets/users-secrets.ts";
import { settingsAt } from "../settings/at.ts";
import { orUndefined } from "../support/errors.ts";
import type { Host } from "../support/host-types.ts";
import { lazy } from "../support/lazy.ts";
import type { Settings } from "../support/settings-types.ts";
import { isFileUrl } from "../support/url.ts";
import { Answers } from "./answers.ts";
import { checkConfinement, checkShare } from "./confinement.ts";
import { logFor } from "./log.ts";
import { checkOwnFiles } from "./own-files.ts";
import { Queue } from "./queue.ts";

const loadCommands = lazy(() => import("./secret-command.ts"));

const EMPTY_CHAIN = "the calls in chain were empty objects, so only this one was made; write each as a JSON string";

/** Owns all that outlives a call: each project's queue and store, the tokens, and the user's answers. Every front end has one. */
export class Client {
	readonly answers = new Answers();
	readonly #knownTokens = new KnownTokens();
	readonly #oauthTokens = new OAuthTokens(this.#knownTokens);
	readonly #projects = new Map<string, { store: Store; queue: Queue }>();

	/**
	 * Never rejects. The call takes its place in the queue before this returns. `refusedBefore` are calls of the same turn
	 * that the front end itself refused for their form.
	 */
	async call(args: unknown, host: Host, refusedBefore: HttpInput[] = []): Promise<Outcome> {
		let place: Pick<Place, "leave"> | undefined;
		try {
			const { store, queue } = this.#projectAt(host.cwd);
			const { input, issues } = checkInput(args);
			if (issues.list.length > 0) {
				// The place is held for a moment, so that the calls which were given with this one can queue behind it.
				place = queue.enterRefused([input]);
				await nextTurn();
				throw issues.toFault();
			}
			const calls = callsOf(inSessionOfSavedBody(input, host.cwd));
			const refused = queue.enterRefused(refusedBefore);
			const own = queue.enter(calls);
			place = own;
			refused.leave();
			const settings = await settingsAt(host.settingsPath);
			this.#knownTokens.add(secretsAtHand(settings, host.cwd));
			const context = { ...this.#abilitiesOf(host, settings), store, place: own };
			return await runJob(calls, context, hasOnlyEmptyCalls(input) ? EMPTY_CHAIN : undefined);
		} catch (cause) {
			return refusedOutcome(cause, host);
		} finally {
			place?.leave();
		}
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

	#abilitiesOf(host: Host, settings: Settings): Omit<ClientContext, "store" | "place"> {
		const { cwd, signal, onProgress, shrinkImage, withFileLock, outputBudget } = host;
		return {
			cwd,
			signal,
			onProgress,
			shrinkImage,
			withFileLock,
			outputBudget,
			isRaw: host.isRaw,
			settings: { ...settings, isReadOnly: host.isReadOnly },
			oauthTokens: this.#oauthTokens,
			user: this.answers.userAt(host),
			log: settings.log ? logFor(host) : undefined,
			knownTokens: this.#knownTokens,
			checkFile(path, access) {
				if (host.isConfined) checkShare(path, host, settings);
				checkOwnFiles(path, access, host, settings);
				if (host.isConfined) checkConfinement(path, access, host, settings);
			},
			runCommand: async (command, ended) =>
				(await loadCommands()).runCommand(command, host.shell(), dirname(host.settingsPath), ended),
		};
	}
}

/** A capture from a saved body belongs to the session that fetched the body, so the call runs in that session. */
function inSessionOfSavedBody(input: HttpInput, cwd: string): HttpInput {
	if (input.session || !isFileUrl(input.url) || captureRequestsOf(input).length === 0) return input;
	const session = orUndefined(() => findSource(input.url, cwd).about.session);
	return session ? { ...input, session } : input;
}

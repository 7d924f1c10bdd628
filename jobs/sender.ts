import type { Role } from "../request/context.ts";
import type { Handover } from "../request/finish.ts";
import type { Report } from "../request/report.ts";
import { Call } from "../request.ts";
import type { LoadedSecret } from "../secrets/load.ts";
import type { Secret } from "../secrets/needles.ts";
import type { Host } from "../support/host-types.ts";
import type { JobContext } from "./context.ts";
import type { Ready } from "./prepare.ts";
import type { Values } from "./values.ts";

/** A file that goes as base64 is no token, and later replies may well hold parts of it. */
const isUpload = ({ declaration, binding }: LoadedSecret) => declaration.encoding !== undefined && !binding;

/** Sends the requests of one job, and passes the secrets of each on to the next. */
export class Sender {
	/** How many of the job's calls have been reached. */
	callsBegun = 0;
	hasSent = false;
	failedLogin: string | undefined;
	/** The values that have gone out as credentials. */
	readonly sentValues: Secret[] = [];
	readonly #context: JobContext;
	#waitedMs: number;
	/** What the job hid when its latest call began. A row's own secrets are hidden in the other rows when the job ends. */
	#hiddenBefore: Secret[] = [];

	/** The wait in the queue counts towards the first request's time. */
	constructor(context: JobContext, waitedMs: number) {
		this.#context = context;
		this.#waitedMs = waitedMs;
	}

	/** `part` says how the request differs from one that stands alone. `use` gets its end while its body is still in memory. */
	async send<T>(
		request: Ready,
		values: Values,
		{ onProgress = this.#context.onProgress, ...part }: Partial<Role> & Pick<Host, "onProgress">,
		use: (end: { report: Report; handover: Handover }) => Promise<T>,
	): Promise<T> {
		const { jobSecrets } = this.#context;
		if (this.callsBegun <= values.position.index) this.#hiddenBefore = jobSecrets.allHidden;
		const role = { ...this.#usualRole(values), ...part };
		const call = new Call({ ...request, role, context: { ...this.#context, onProgress } });
		this.#waitedMs = 0;
		this.callsBegun = values.position.index + 1;
		try {
			if (request.plan) this.#noteSent(request);
			const end = await call.run();
			jobSecrets.add([...request.loaded, ...end.handover.captured]);
			jobSecrets.hide(end.handover.toHide);
			for (const { name, origin = "", value } of end.handover.captured)
				jobSecrets.noteCapture(name, { origin, session: request.input.session }, value);
			return await use(end);
		} finally {
			call.close();
		}
	}

	#usualRole(values: Values): Role {
		return {
			isBrief: false,
			givesCredential: false,
			consents: new Map(),
			waitedMs: this.#waitedMs,
			toHide: this.#hiddenBefore,
			standIns: [],
			variablesFor: (filter) => values.variablesFor(filter),
			// The job keeps its place in the queue until it ends.
			leave: (failedLogin) => {
				this.failedLogin ??= failedLogin;
			},
		};
	}

	#noteSent({ sent, apiSecrets, loaded, visit }: Ready): void {
		this.hasSent = true;
		this.sentValues.push(...(visit?.keptSecrets ?? []));
		// Every row may take a new credential from a reply, and the client's tables are slow to build, so those wait.
		for (const secret of [...sent, ...apiSecrets].filter((each) => !isUpload(each)))
			if (loaded.includes(secret)) this.#context.knownTokens.add(secret.toHide);
			else this.sentValues.push(...secret.toHide);
	}
}

// A job as it was typed: each call with its session's fields, and with its placeholders still in it. Nothing is stored.
import { usesIn } from "../input/fill.ts";
import { originPartOf, type Use } from "../input/placeholders.ts";
import type { HttpInput } from "../input/schema.ts";
import { Declarations, type PassedOn } from "../secrets/declarations.ts";
import type { SecretsContext } from "../secrets/load.ts";
import { lentSecrets } from "../secrets/session/kept-input.ts";
import type { Session } from "../secrets/session/session.ts";
import { Visit } from "../secrets/session/visit.ts";
import type { SessionState } from "../secrets/session-file.ts";
import { messageOf } from "../support/errors.ts";
import type { Api } from "../support/settings-types.ts";
import { isFileUrl, siteOf } from "../support/url.ts";
import { Sessions } from "./sessions.ts";
import { isValueName, type Position } from "./values.ts";

export interface TypedCall {
	given: HttpInput;
	/** `given`, with all that its session adds. */
	input: HttpInput;
	position: Position;
	declared: Declarations;
	/** The placeholders of `input` that will be filled or refused. */
	uses: Use[];
	/** Where it goes, unless a placeholder decides that. */
	site: URL | undefined;
	/** What its session holds by then. The origin may be as it was typed, such as `{{BASE}}`. */
	session: { state: SessionState | undefined; api: Api | undefined; isGuessed: boolean } | undefined;
	/** Why it cannot use its session. */
	sessionFault?: string;
}

export const isOpenOrigin = (origin: string) => origin.includes("{{");

function typedOriginOf(url: string): string {
	const part = originPartOf(url);
	return isOpenOrigin(part) ? part : (siteOf(url)?.origin ?? "");
}

/** `open` reads a named session, and throws with the reason if it cannot. */
export function outline(
	calls: HttpInput[],
	open: (name: string) => Session,
	context: Pick<SecretsContext, "cwd" | "settings" | "captures">,
): TypedCall[] {
	const sessions = new Sessions(calls, (name) => open(name).inMemory());
	let passedOn: PassedOn[] = [];
	return calls.map((given, index) => {
		const { input, session, sessionFault } = enter(given, sessions);
		const position = { index, isChain: calls.length > 1, hasItem: given.each !== undefined };
		const lent = session?.name ? lentSecrets(given, session.state) : [];
		const declared = new Declarations({ own: input.secrets, lent, passedOn }, context);
		const isActive = (use: Use) => isValueName(use.name, position) || declared.isActive(use);
		const origin = typedOriginOf(input.url);
		const state = session?.state;
		const isGuessed = !given.session && state !== undefined && state.origin !== origin;

		passedOn = [...passedOn, ...declared.own.map(({ name, capture }) => ({ name, isCaptured: capture !== undefined }))];
		if (session && (state || !isFileUrl(given.url))) new Visit(session, given).keepInput(state?.origin ?? origin);
		return {
			given,
			input,
			position,
			declared,
			uses: usesIn(input, isActive).filter(isActive),
			site: isOpenOrigin(origin) || isFileUrl(input.url) ? undefined : siteOf(input.url),
			session: session && { state, api: session.api, isGuessed },
			sessionFault,
		};
	});
}

function enter(given: HttpInput, sessions: Sessions): { input: HttpInput; session?: Session; sessionFault?: string } {
	const typed = typedOriginOf(given.url);
	const mayBelongIn = (session: Session) =>
		session.state !== undefined &&
		(session.covers(given.url) || isOpenOrigin(session.state.origin) || (isOpenOrigin(typed) && !session.api));
	try {
		const session = sessions.choose(given, sessions.needsOriginOf(given) ? mayBelongIn : undefined);
		return { input: session?.applyTo(given) ?? given, session };
	} catch (error) {
		return { input: given, sessionFault: messageOf(error) };
	}
}

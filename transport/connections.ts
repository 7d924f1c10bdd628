import type { Dispatcher } from "undici";
import { isWrite } from "../support/writes.ts";
import { createAgent } from "./client.ts";
import type { Exchange } from "./exchange.ts";
import { Line } from "./line.ts";
import { keyOf, type Route } from "./route.ts";

/** Enough for six requests at a time that are each redirected to a second origin. */
const MAX_IDLE = 12;
/** In a job that has more to send, an idle connection is taken again well within this. */
const GIVE_WAY_MS = 200;

/** undici's options for a request, and the connection that it needs. */
export interface RoutedRequest extends Dispatcher.DispatchOptions {
	wanted: { route: Route; needsNewConnection: boolean; connectTimeoutMs: number };
}

/**
 * The connections of one tool call, behind an undici Agent that shares nothing with the host's or with another call's.
 * Each carries one exchange at a time, on HTTP/2 as well, so that giving up on one never harms another.
 */
export class Connections {
	readonly #agent = createAgent((request: RoutedRequest, exchange: Exchange) => this.#carry(request, exchange));
	readonly #busy = new Set<Line>();
	/** Oldest first, each with its timer for giving way. */
	readonly #idle = new Map<Line, NodeJS.Timeout>();

	dispatch(request: RoutedRequest, exchange: Exchange): void {
		this.#agent.dispatch(request, exchange);
	}

	/** Ends every socket, also those that are still connecting. Nothing can be sent afterwards. */
	close(): void {
		this.#agent.destroy(() => {});
		for (const line of [...this.#busy, ...this.#idle.keys()]) this.#drop(line);
	}

	#carry({ wanted, ...request }: RoutedRequest, exchange: Exchange): void {
		const { route, needsNewConnection, connectTimeoutMs } = wanted;
		const [key, isForWrite] = [keyOf(route), isWrite(exchange.record.sent)];
		const idle = [...this.#idle.keys()].filter(({ origin }) => origin === route.site.origin);
		const fits = (line: Line) => line.key === key && line.isOpen && (!isForWrite || line.isSafeForWrite);
		const reused = needsNewConnection ? undefined : idle.findLast(fits);
		// A server that serves one connection at a time would not answer a new one while these are open.
		if (!reused) for (const unfit of idle) this.#drop(unfit);

		const line = reused ?? new Line(route, exchange.record, connectTimeoutMs);
		this.#leaveIdle(line);
		this.#busy.add(line);
		line.carry(request, exchange, () => this.#takeBack(line));
	}

	#takeBack(line: Line): void {
		if (!this.#busy.delete(line) || !line.isOpen) {
			this.#drop(line);
			return;
		}
		this.#idle.set(line, setTimeout(() => this.#giveWay(line), GIVE_WAY_MS).unref());
		const [oldest] = this.#idle.keys();
		if (oldest && this.#idle.size > MAX_IDLE) this.#drop(oldest);
	}

	/** If another connection still waits for its first answer, the server may be one that serves them one at a time. */
	#giveWay(idle: Line): void {
		if ([...this.#busy].some((line) => line.origin === idle.origin && !line.wasAnswered)) this.#drop(idle);
	}

	#leaveIdle(line: Line): void {
		clearTimeout(this.#idle.get(line));
		this.#idle.delete(line);
	}

	#drop(line: Line): void {
		this.#leaveIdle(line);
		this.#busy.delete(line);
		line.close();
	}
}

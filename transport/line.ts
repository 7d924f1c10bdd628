import type { Socket } from "node:net";
import type { Client, Dispatcher } from "undici";
import type { HopRecord } from "../support/hop.ts";
import { msSince } from "../support/time.ts";
import { createClient } from "./client.ts";
import { Connection } from "./connector.ts";
import { CALL_ENDED, type Exchange } from "./exchange.ts";
import { keyOf, type Route } from "./route.ts";

/** For how long a server's word that it keeps the connection is good enough for a write. */
const PROMISE_HOLDS_MS = 1000;

/** One connection, and the undici client that speaks HTTP on it. It never gets a second connection. */
export class Line {
	readonly origin: string;
	readonly key: string;
	readonly #connection: Connection;
	readonly #client: Client;
	#hasDialled = false;
	#exchange: Exchange | undefined;

	/** It is opened for the hop of `record`, once that is given to `carry`. */
	constructor(route: Route, record: HopRecord, connectTimeoutMs: number) {
		this.origin = route.site.origin;
		this.key = keyOf(route);
		this.#connection = new Connection(route, record, connectTimeoutMs);
		this.#client = createClient(route.site, () => this.#dial());
	}

	/** Whether its last exchange is over, and another can follow. undici closes the socket where HTTP says to. */
	get isOpen(): boolean {
		return this.#exchange?.endedCleanly === true && this.#connection.socket?.destroyed === false;
	}

	/** Many small servers close without saying so, and a write that meets such a close cannot be sent again. */
	get isSafeForWrite(): boolean {
		const promisedAt = this.#exchange?.keepAlivePromisedAt;
		return promisedAt !== undefined && msSince(promisedAt) < PROMISE_HOLDS_MS;
	}

	get wasAnswered(): boolean {
		return this.#exchange?.isOnReused === true || this.#exchange?.record.head !== undefined;
	}

	carry(request: Dispatcher.DispatchOptions, exchange: Exchange, onEnd: () => void): void {
		exchange.begin(this.#connection, this.#exchange !== undefined, onEnd);
		this.#exchange = exchange;
		this.#client.dispatch(request, exchange);
	}

	close(): void {
		this.#exchange?.fail(CALL_ENDED);
		this.#client.destroy(CALL_ENDED, () => {});
		this.#connection.close();
	}

	/** undici reconnects by itself, which would be a hidden retry, and for some errors an endless one. So it never sees ours. */
	async #dial(): Promise<Socket> {
		if (this.#hasDialled) {
			this.#exchange?.failAsDropped();
			throw CALL_ENDED;
		}
		this.#hasDialled = true;
		try {
			return await this.#connection.open();
		} catch (error) {
			this.#exchange?.fail(error);
			throw CALL_ENDED;
		}
	}
}

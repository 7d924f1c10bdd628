// What a front end and the client give to a call.
import type { ErrorCode, Image, Progress } from "../request-types.ts";

export type FileLock = <T>(path: string, commit: () => Promise<T>) => Promise<T>;

export type ShrinkImage = (image: Image) => Promise<(Image & { width: number; height: number }) | undefined>;

export type Answer = "no" | "yes" | "always";

/** What the user is asked. Its text may quote a server, so a front end must make it inert before it draws it. */
export interface Question {
	title: string;
	lines: string[];
	/** The first rows of an `each`, and a count of the others. */
	rows?: string[];
	/** What `always` would cover. Without it, the answers are only no and yes. */
	always?: string | undefined;
}

export interface Ask {
	/** When the signal fires, the question is withdrawn. */
	(question: Question, signal: AbortSignal): Promise<Answer>;
	/** Whether several questions can be open at once. */
	asksInParallel?: boolean;
}

/** The program that runs a command, and the arguments that come before the command. */
export interface Shell {
	shell: string;
	args: string[];
	/** How the shell gets the command: as its last argument (the default), on its input, or in `commandVariable`. */
	commandTransport?: "argv" | "stdin" | "env" | undefined;
	commandVariable?: string | undefined;
}

/** What a front end gives the client for a call. */
export interface Host {
	/** The front end, as the log names it. */
	via: "pi" | "mcp" | "command";
	/** The project's folder. */
	cwd: string;
	settingsPath: string;
	/** Where the settings are for the other front ends, if this one was given its own. */
	usualSettingsPath?: string;
	/** The most bytes that the model may be given. */
	outputBudget: number;
	withFileLock: FileLock;
	shell(): Shell;
	signal?: AbortSignal | undefined;
	onProgress?: ((progress: Progress) => void) | undefined;
	/** Gives a smaller image and its size, or nothing. Only some hosts can. */
	shrinkImage?: ShrinkImage | undefined;
	/** Whether calls may use only the project's files. */
	isConfined?: boolean;
	/** Asks the user a question. It is missing where there is nobody to ask. */
	ask?: Ask | undefined;
	/** Set where one server serves several conversations. An answer of the user's holds only in its own. */
	conversation?: string | undefined;
	/** Whether the user wrote the call, and so need not be asked about its `tls.insecure`. */
	isUsersOwnCall?: boolean;
	/** Whether every write, download and jar is denied, whatever the settings allow. */
	isReadOnly?: boolean | undefined;
	/** Whether the outcome gives the bodies whole, apart from its text. */
	isRaw?: boolean | undefined;
}

/** One line of the log, less what the client adds. A write's first line has neither `status` nor `error`. */
export interface LogEntry {
	id: string;
	session: string | undefined;
	method: string;
	/** The methods that it names in an override header or parameter. */
	override: string | undefined;
	url: string;
	status?: number;
	error?: ErrorCode;
	/** For an error, whether the request had been written. */
	sent?: boolean;
	ms?: number;
}

/** Appends a line, and says why if it could not. */
export type Log = (entry: LogEntry) => string | undefined;

const TYPE = "(?:null|boolean|number|string|array|object)";
const SAFE_START = new RegExp(`^jq: error: (Cannot (?:index|iterate over) ${TYPE}(?: with ${TYPE})?)`);
const SAFE_ENDS = new RegExp(`^jq: error: (${TYPE}) \\(.*\\)( (?:cannot be|has no|is not) [a-z ,']+)$`);

export const ONE_STRING = " (the body is not JSON, so it is one string)";

/** jq's messages quote the data, and cut it where no redactor could know it again. This keeps only jq's own words. */
export function withoutData(message: string) {
	if (!message.startsWith("jq: ")) return message;
	const own = message.replace(ONE_STRING, "");
	const [, start = "the filter failed", end = ""] = SAFE_START.exec(own) ?? SAFE_ENDS.exec(own) ?? [];
	return `jq: error: ${start}${end}${own === message ? "" : ONE_STRING}`;
}

import type { Issues } from "../support/issues.ts";
import { fromJsonString, isRecord } from "./blanks.ts";
import { isLonePlaceholder } from "./placeholders.ts";

const MAX_JSON_DEPTH = 200;
const TEXT_INSTEAD = ", or give the exact JSON in body.text";

export const ROUNDED = "is an integer above 2^53, so it was rounded before it arrived; write it as a string";

/**
 * The schema gives `value` one type, an object, and has `text` for the rest. The specification's `value` of any type
 * still works: this moves it to `text`, as JSON for a json body.
 */
export function settleBodyValue(body: Record<string, unknown>, type: string, issues: Issues): Record<string, unknown> {
	const { value, text, ...rest } = body;
	if (value === undefined || !["text", "base64", "json"].includes(type)) return body;
	const isBlank = !value || (typeof value === "object" && Object.keys(value).length === 0);
	if (text !== undefined && text !== null && (text !== "" || type !== "json")) {
		if (isBlank && (text !== "" || typeof value === "object")) return { ...rest, text };
		if (text !== "") issues.add("body.text", "cannot be given with value");
	}
	if (type === "json") {
		if (typeof value === "string" && fromJsonString(value) !== value)
			issues.add("body.value", `is JSON inside a string; give the object itself${TEXT_INSTEAD}`);
		const isSound = checkJsonValue(value, "body.value", issues, TEXT_INSTEAD);
		return isRecord(value) || !isSound ? { ...rest, value } : { ...rest, text: JSON.stringify(value) };
	}
	if (typeof value !== "object" || value === null) return { ...rest, text: value };
	issues.add("body.value", 'must be a string, unless type is "json"');
	return { ...rest, text: "" };
}

export function checkJsonText(text: string, issues: Issues): void {
	if (isLonePlaceholder(text)) return;
	try {
		JSON.parse(text);
	} catch (error) {
		// The rest of the message can quote the text, credentials and all.
		const place = /at position \d+/.exec(String(error))?.[0];
		issues.add(
			"body.text",
			`is not JSON${place ? ` ${place}` : ""}; ${/[:,[]\s*\{\{|^\{\{/.test(text) ? 'put a placeholder in quotes: "{{1}}" takes its value\'s type' : 'to send it as it is, use type "text" and a Content-Type header'}`,
		);
	}
}

/** Refuses JSON that would not be sent as it was written. `otherWay` ends each message. */
export function checkJsonValue(value: unknown, path: string, issues: Issues, otherWay = ""): boolean {
	const faults = issues.list.length;
	const trail: (string | number)[] = [];
	const check = (item: unknown): boolean => {
		if (typeof item === "number" && isRounded(item)) {
			const steps = trail.map((step) => (typeof step === "number" ? `[${step}]` : `.${step}`));
			issues.add(path + steps.join(""), ROUNDED + otherWay);
		}
		if (typeof item !== "object" || item === null) return true;
		if (trail.length === MAX_JSON_DEPTH) return false;
		for (const [key, child] of Array.isArray(item) ? item.entries() : Object.entries(item)) {
			trail.push(key);
			if (!check(child)) return false;
			trail.pop();
		}
		return true;
	};
	if (!check(value)) issues.add(path, `is nested over ${MAX_JSON_DEPTH} levels deep; flatten it${otherWay}`);
	return issues.list.length === faults;
}

/** From 10^21 up a number prints with an exponent, and so reads as the float that it is. */
function isRounded(number: number): boolean {
	const size = Math.abs(number);
	return !Number.isFinite(size) || (size > Number.MAX_SAFE_INTEGER && size < 1e21);
}

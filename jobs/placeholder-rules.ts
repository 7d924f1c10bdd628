// The faults in a call's placeholders and declarations that need no value to be seen.
import { usesIn } from "../input/fill.ts";
import { asWritten, Placeholders, type Use } from "../input/placeholders.ts";
import type { HttpInput } from "../input/schema.ts";
import { filterNaming, stringsIn } from "../input/walk.ts";
import { type Declarations, isForSecret } from "../secrets/declarations.ts";
import type { Issues } from "../support/issues.ts";
import { isFileUrl } from "../support/url.ts";
import { isValueName, mistakeInName, type Position } from "./values.ts";

/** Checks what the model typed. `uses` also has those of the fields that the session adds. */
export function checkPlaceholders(
	given: HttpInput,
	{ uses, declared, position }: { uses: Use[]; declared: Declarations; position: Position },
	issues: Issues,
): void {
	const isValue = ({ name }: Use) => isValueName(name, position);
	for (const use of usesIn(given, (each) => isValue(each) || declared.isActive(each))) {
		const mistake = isValue(use) && mistakeInName(use, position);
		if (mistake) issues.addOnce(use.path, `${asWritten(use)} ${mistake}`);
		if (!isValue(use)) issues.addOnce("secrets", declared.mistakeIn(use));
	}
	checkUnfilledFields(given, (use) => isValue(use), declared, issues);

	const used = secretNamesIn(uses, position);
	// A session or a chain keeps a secret for later, and a saved body is read with it hidden.
	const isForLater = given.session || position.isChain || isFileUrl(given.url);
	declared.own.forEach((secret, index) => {
		const { name, capture } = secret;
		const path = `secrets[${index}]`;
		if (declared.find(name) !== secret) issues.add(path, "its name is declared twice");
		else if (isValueName(name, position)) issues.add(path, `{{${name}}} is a value here; choose another name`);
		else if (!used.has(name) && !capture && !isForLater)
			issues.add(path, `is not used: write {{${name}}} in the URL, a header value, auth or the body`);
	});

	const filter = position.index === 0 && filterNaming("prev", given);
	if (filter)
		issues.add(
			filter.path,
			"$prev is the value of a chain's call before, and there is none; to compare two replies, make both calls in a chain",
		);
}

export const secretNamesIn = (uses: Use[], position: Position) =>
	new Set(uses.filter((use) => isForSecret(use) && !isValueName(use.name, position)).map(({ name }) => name));

/** A placeholder in a field that takes none would be sent as text. */
function checkUnfilledFields(given: HttpInput, isValue: (use: Use) => boolean, declared: Declarations, issues: Issues) {
	const { each: _, ...call } = given;
	const isActive = (use: Use) => isValue(use) || (use.path === "pages.next" && declared.find(use.name) !== undefined);
	const filled = new Set(usesIn(call, () => false).map(({ path }) => path));
	const survey = new Placeholders({ get: () => undefined, isActive });
	for (const { value, path } of stringsIn(call)) if (!filled.has(path)) survey.fill(value, { spot: "other", path });
	for (const use of survey.met.filter(isActive)) {
		const advice =
			use.path === "pages.next"
				? "the URL's other parameters are kept from page to page"
				: `write \\${asWritten(use)} for the text`;
		issues.add(use.path, `takes no placeholder; ${advice}`);
	}
}

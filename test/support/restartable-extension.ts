// The extension, for Pi's loader. It also hands the tests a way to register the tool anew, without loading its code again.
import registerHttpTool from "../../index.ts";

export default async function register(pi) {
	await registerHttpTool(pi);
	const restart = async () => {
		const started = { handlers: new Map() };
		await registerHttpTool({
			registerTool: (definition) => Object.assign(started, { definition }),
			registerCommand() {},
			on: (event, handler) => started.handlers.set(event, handler),
		});
		return started;
	};
	pi.registerCommand("restart", { handler: restart });
}
